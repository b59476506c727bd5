"""Reads from vLLM where a rank's blocks are, and all that decides their bytes."""

import json
import logging
import uuid
from pathlib import Path
from typing import Any

import psutil
import torch
import vllm
import vllm.envs
from vllm.distributed import get_pp_group, get_tp_group
from vllm.v1.kv_cache_interface import FullAttentionSpec, KVQuantMode, MLAAttentionSpec, iter_layer_specs

from .client import BLOCK_TOKENS, HOST_MEMORY, Pages, Region
from .digests import digest_if_unchanged, locate
from .errors import RepriseError
from .layouts import Layout, layout_by_token, layout_from_probe
from .settings import Settings

logger = logging.getLogger("vllm.reprise")

# These use a layer's tensor as its shape says: [page, head, token, content].
BACKENDS_BY_TOKEN = {
    *("FLASH_ATTN", "FLASH_ATTN_DIFFKV", "FLASHINFER", "FLEX_ATTENTION", "TRITON_ATTN", "TRITON_ATTN_DIFFKV"),
    *("CUTLASS_MLA", "FLASH_ATTN_MLA", "FLASHINFER_MLA", "FLASHMLA", "TRITON_MLA"),
}
# These describe where a model came from, and not what it computes.
PROVENANCE = {"_name_or_path", "_commit_hash", "transformers_version"}


def unsupported_reason(config: Any, cache_config: Any) -> str | None:
    """Why the connector cannot be used. A token's KV must depend only on its prefix, and be plainly paged."""
    parallel = config.parallel_config
    if parallel.decode_context_parallel_size > 1 or parallel.prefill_context_parallel_size > 1:
        return "context parallelism"
    if parallel.distributed_executor_backend == "external_launcher":
        return "an external launcher, whose ranks would disagree on what is cached"
    if len(cache_config.kv_cache_groups) != 1:
        return f"{len(cache_config.kv_cache_groups)} KV cache groups"
    for spec in iter_layer_specs(cache_config.kv_cache_groups[0].kv_cache_spec):
        if type(spec) not in (FullAttentionSpec, MLAAttentionSpec) or spec.tokens_per_state != 1:
            return f"a cache of the kind {type(spec).__name__}"
        if spec.non_causal:
            return "attention that is not causal"
        if spec.kv_quant_mode not in (KVQuantMode.NONE, KVQuantMode.FP8_PER_TENSOR):
            return f"the KV type {config.cache_config.cache_dtype}"
        if spec.block_size % BLOCK_TOKENS != 0:
            return f"a block size of {spec.block_size}, which is no multiple of {BLOCK_TOKENS}"
    return None


def probe_cpu_layout(layer: Any, cache: Any, model_type: Any) -> Layout:
    """The CPU's backend tiles a page in its own way for each instruction set, so this watches it write."""
    _, heads, page_tokens, content = cache.shape
    generator = torch.Generator("cpu").manual_seed(0)
    keys, values = (
        torch.randint(1, 128, (BLOCK_TOKENS, heads, content // 2), generator=generator).to(model_type)
        for _ in range(2)
    )

    def first_head_after(first_token: int, background: int) -> list[int]:
        page = torch.empty((1, heads, page_tokens, content), dtype=cache.dtype)
        page.view(torch.uint8).fill_(background)
        layer.impl.do_kv_cache_update(layer, keys, values, page, torch.arange(BLOCK_TOKENS) + first_token)
        return list(page[0, 0].view(torch.uint8).flatten().tolist())

    written = []
    for first_token in range(0, page_tokens, BLOCK_TOKENS):
        pairs = zip(first_head_after(first_token, 0), first_head_after(first_token, 255), strict=True)
        written.append({offset: byte for offset, (byte, again) in enumerate(pairs) if byte == again})
    return layout_from_probe(page_tokens * content * cache.element_size(), written)


def read_pages(config: Any, caches: dict[str, Any]) -> tuple[Pages, list[Any]]:
    """Returns the layout of the pages, and a description of each layer for the format id."""
    first = next(iter(caches.values()))
    if first.device.type != "cpu" and (first.device.type != "cuda" or torch.version.hip):
        raise RepriseError(f"the connector works on CPUs and NVIDIA's GPUs, and not on this {first.device}")
    regions: list[Region] = []
    layers = []
    probed: dict[object, Layout] = {}
    for name, cache in sorted(caches.items()):
        layer = config.compilation_config.static_forward_context[name]
        backend = layer.get_attn_backend().get_name()
        is_regular = cache.dim() == 4 and cache.stride(3) == 1 and cache.shape[2] % BLOCK_TOKENS == 0
        if not is_regular or (cache.device, cache.shape[::2]) != (first.device, first.shape[::2]):
            raise RepriseError(f"the connector cannot page {name}, whose cache has the shape {cache.shape}")
        page_stride, head_stride, token_stride, _ = (
            stride * cache.element_size() for stride in cache.stride()
        )
        if backend == "CPU_ATTN":
            kind = (cache.shape, cache.dtype, layer.isa)
            if kind not in probed:
                probed[kind] = probe_cpu_layout(layer, cache, config.model_config.dtype)
            layout = probed[kind]
        elif backend in BACKENDS_BY_TOKEN:
            layout = layout_by_token(token_stride, cache.shape[3] * cache.element_size())
        else:
            raise RepriseError(f"the connector does not know the pages of the attention backend {backend}")
        regions += layout.regions(cache.data_ptr(), page_stride, head_stride, cache.shape[1])
        layers.append([name, backend, str(cache.dtype), cache.shape[1], layout.name])
    gpu = HOST_MEMORY if first.device.type == "cpu" else first.device.index
    return Pages(regions, first.shape[0], first.shape[2] // BLOCK_TOKENS, gpu), layers


def weights_name(config: Any, settings: Settings) -> str:
    if settings.weights:
        return f"named {settings.weights}"
    model, loading = config.model_config, config.load_config
    try:
        if loading.load_format == "dummy":
            raise RepriseError("they are random")
        commit = getattr(model.revision, "resolved", model.revision)  # The branch may have moved since.
        place = locate(model.model, commit, loading.download_dir)
        started_ns = psutil.Process().create_time() * 1e9
        digest = digest_if_unchanged(place, started_ns, Path(vllm.envs.VLLM_CACHE_ROOT) / "reprise")
    except (OSError, RepriseError) as error:
        raise RepriseError(
            f'cannot identify the weights: {error}. Name them with "weights" in kv_connector_extra_config'
        ) from None
    if digest is None:
        logger.warning(
            "%s changed while vLLM started, so Reprise shares this engine's blocks with no other", place
        )
    return digest or f"unknown {uuid.uuid4()}"


def without_provenance(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {str(key): without_provenance(item) for key, item in value.items() if key not in PROVENANCE}


def describe_format(config: Any, settings: Settings, layers: list[Any], replicas: int) -> str:
    model, draft = config.model_config, config.speculative_config
    architecture = json.dumps(without_provenance(model.hf_config.to_dict()), sort_keys=True, default=str)
    description = {
        "vllm": vllm.__version__,
        "weights": weights_name(config, settings),
        "architecture": architecture,
        # These kinds of rope take their scale from the context's length.
        "context": model.max_model_len
        if any(kind in architecture for kind in ('"longrope"', '"dynamic"'))
        else 0,
        "attention": [model.disable_sliding_window, model.get_sliding_window()],
        "numerics": [
            model.dtype,
            model.quantization,
            model.quantization_config,
            config.cache_config.cache_dtype,
        ],
        "draft": draft and [draft.method, draft.model],
        "layers": layers,
        "tensor_rank": [get_tp_group().rank_in_group // replicas, get_tp_group().world_size],
        "pipeline_rank": [get_pp_group().rank_in_group, get_pp_group().world_size],
    }
    return json.dumps(description, sort_keys=True, default=str)

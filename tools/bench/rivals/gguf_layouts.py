"""The metadata and tensors that llama.cpp expects of each model family, for make_gguf.py and the tests."""

from collections.abc import Callable
from typing import Any

import gguf
import numpy as np

from .checkpoints import Tensor, to_float32
from .shapes import Config

Tensors = dict[str, Tensor]
#: Adds a family's own metadata to a `GGUFWriter`, and gives the tensors under llama.cpp's names.
Layout = Callable[[Any, Config, Tensors], Tensors]


def add_sizes(writer: Any, config: Config) -> None:
    """The metadata that every family has, which comes before a layout's own."""
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def head_size_of(config: Config) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def llama3_divisors(config: Config) -> Tensor:
    scaling, size = config["rope_scaling"], head_size_of(config)
    frequencies = config["rope_theta"] ** -(np.arange(0, size, 2) / size)
    rotations = scaling["original_max_position_embeddings"] * frequencies / (2 * np.pi)
    kept = np.interp(rotations, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / scaling["factor"]), np.float32)


def add_attention_metadata(writer: Any, config: Config) -> Tensors:
    """Gives the tensor in which llama.cpp takes Llama 3's scaling of RoPE, if the model has that."""
    writer.add_key_length(head_size_of(config))
    writer.add_value_length(head_size_of(config))
    writer.add_rope_freq_base(config["rope_theta"])
    scaling = config.get("rope_scaling") or {}
    if scaling.get("rope_type") == "yarn":
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(scaling["factor"])
        writer.add_rope_scaling_orig_ctx_len(scaling["original_max_position_embeddings"])
    return {"rope_freqs.weight": llama3_divisors(config)} if scaling.get("rope_type") == "llama3" else {}


def add_experts_metadata(writer: Any, count: int, active: int, size: int) -> None:
    writer.add_expert_count(count)
    writer.add_expert_used_count(active)
    writer.add_expert_feed_forward_length(size)


def renamed(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    """By the gguf package's own table, in which every parameter is a module's weight or bias."""
    [architecture] = (key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == writer.arch)
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    suffixes = (".weight", ".bias", ".scale")
    return {
        names.get_name(name if name.endswith(suffixes) else f"{name}.weight", suffixes): values
        for name, values in tensors.items()
    }


def dense(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    writer.add_feed_forward_length(config["intermediate_size"])
    return add_attention_metadata(writer, config) | renamed(writer, config, tensors)


def llama(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    converted = dense(writer, config, tensors)
    for name, values in converted.items():
        if "attn_q" in name or "attn_k" in name:  # llama.cpp's rope pairs neighbours, not halves.
            halves = values.reshape(-1, 2, head_size_of(config) // 2, *values.shape[1:])
            converted[name] = halves.swapaxes(1, 2).reshape(values.shape)
    return converted


def qwen3_moe(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    add_experts_metadata(
        writer, config["num_experts"], config["num_experts_per_tok"], config["moe_intermediate_size"]
    )
    tensors = dict(tensors)
    for name in [name for name in tensors if "gate_up_proj" in name]:
        gate, up = np.split(tensors.pop(name), 2, axis=1)
        tensors |= {name.replace("gate_up", "gate"): gate, name.replace("gate_up", "up"): up}
    return dense(writer, config, tensors)


def gpt_oss(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    """For experts that are not in MXFP4. A checkpoint has them transposed, with gate and up interleaved."""
    writer.add_sliding_window(config["sliding_window"])
    add_experts_metadata(
        writer, config["num_local_experts"], config["num_experts_per_tok"], config["intermediate_size"]
    )
    converted = {}
    for name, values in tensors.items():
        if name.endswith("_proj"):
            values = values.swapaxes(1, 2)
        name = name.replace("_bias", ".bias")
        if "gate_up" in name:
            converted[name.replace("gate_up", "gate")] = values[:, 0::2]
            converted[name.replace("gate_up", "up")] = values[:, 1::2]
        else:
            converted[name] = values
    return dense(writer, config, converted)


def add_gemma4_metadata(writer: Any, config: Config) -> None:
    is_sliding = [kind == "sliding_attention" for kind in config["layer_types"]]
    shared = config["num_kv_shared_layers"]
    writer.add_sliding_window_pattern(is_sliding)
    writer.add_sliding_window(config["sliding_window"])
    writer.add_shared_kv_layers(shared)
    writer.add_key_length(config["global_head_dim"])
    writer.add_value_length(config["global_head_dim"])
    writer.add_key_length_swa(config["head_dim"])
    writer.add_value_length_swa(config["head_dim"])
    writer.add_rope_freq_base(config["rope_parameters"]["full_attention"]["rope_theta"])
    writer.add_rope_freq_base_swa(config["rope_parameters"]["sliding_attention"]["rope_theta"])
    if heads := config.get("num_global_key_value_heads"):
        writer.add_head_count_kv(
            [config["num_key_value_heads"] if slides else heads for slides in is_sliding]
        )
    writer.add_embedding_length_per_layer_input(config["hidden_size_per_layer_input"])
    writer.add_final_logit_softcapping(config["final_logit_softcapping"])
    size = config["intermediate_size"]
    widened = [size] * (len(is_sliding) - shared) + [2 * size] * shared
    writer.add_feed_forward_length(widened if config.get("use_double_wide_mlp") else size)
    if config.get("enable_moe_block"):
        add_experts_metadata(
            writer, config["num_experts"], config["top_k_experts"], config["moe_intermediate_size"]
        )


def gemma4(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    add_gemma4_metadata(writer, config)
    planes = config["global_head_dim"] // 2
    rotated = int(planes * config["rope_parameters"]["full_attention"]["partial_rotary_factor"])
    divisors = np.where(np.arange(planes) < rotated, 1, 1e30).astype(np.float32)
    # llama.cpp has the router's two scales as parts of other modules.
    tensors = {
        name.replace("router.scale", "router.proj.scale").replace(
            "router.per_expert_scale", "experts.down_proj.scale"
        ): values
        for name, values in tensors.items()
    }
    return {"rope_freqs.weight": divisors} | renamed(writer, config, tensors)


def add_qwen3_5_metadata(writer: Any, config: Config) -> None:
    rope = config["rope_parameters"]
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(int(config["head_dim"] * rope["partial_rotary_factor"]))
    writer.add_rope_dimension_sections([*rope["mrope_section"], 0])
    writer.add_full_attention_interval(config["full_attention_interval"])
    writer.add_ssm_conv_kernel(config["linear_conv_kernel_dim"])
    writer.add_ssm_state_size(config["linear_key_head_dim"])
    writer.add_ssm_group_count(config["linear_num_key_heads"])
    writer.add_ssm_time_step_rank(config["linear_num_value_heads"])
    writer.add_ssm_inner_size(config["linear_num_value_heads"] * config["linear_value_head_dim"])
    if "num_experts" in config:
        add_experts_metadata(
            writer, config["num_experts"], config["num_experts_per_tok"], config["moe_intermediate_size"]
        )
        writer.add_expert_shared_feed_forward_length(config["shared_expert_intermediate_size"])
    else:
        writer.add_feed_forward_length(config["intermediate_size"])


def norm_scale(weight: Tensor) -> Tensor:
    """Qwen3.5 stores a norm's scale minus one."""
    return to_float32(weight) + 1


def linear_attention(config: Config, tensor: Callable[[str], Tensor]) -> Tensors:
    key_heads, value_heads = config["linear_num_key_heads"], config["linear_num_value_heads"]
    # Value head i has key head i // group in the checkpoint, and i % key_heads in llama.cpp.
    heads = np.arange(value_heads).reshape(key_heads, -1).T.ravel()
    values = np.arange(value_heads * config["linear_value_head_dim"]).reshape(value_heads, -1)[heads].ravel()
    queries_and_keys = 2 * key_heads * config["linear_key_head_dim"]
    channels = np.concatenate([np.arange(queries_and_keys), queries_and_keys + values])
    qkv, gate = tensor("in_proj_qkv.weight")[channels], tensor("in_proj_z.weight")[values]
    beta, alpha = tensor("in_proj_b.weight")[heads], tensor("in_proj_a.weight")[heads]
    # llama.cpp takes products of the same input as one, which is faster, but only in its dense model.
    if "num_experts" in config:
        inputs = {"attn_qkv": qkv, "attn_gate": gate, "ssm_beta": beta, "ssm_alpha": alpha}
    else:
        inputs = {"attn_qkv_gate": np.vstack([qkv, gate]), "ssm_beta_alpha": np.vstack([beta, alpha])}
    return {f"{name}.weight": matrix for name, matrix in inputs.items()} | {
        "ssm_a": -np.exp(to_float32(tensor("A_log")))[heads],
        "ssm_dt.bias": tensor("dt_bias")[heads],
        "ssm_conv1d.weight": to_float32(tensor("conv1d.weight"))[channels, 0],
        "ssm_norm.weight": tensor("norm.weight"),
        "ssm_out.weight": tensor("out_proj.weight")[:, values],
    }


def full_attention(tensor: Callable[[str], Tensor]) -> Tensors:
    return {
        "attn_q.weight": tensor("q_proj.weight"),
        "attn_k.weight": tensor("k_proj.weight"),
        "attn_v.weight": tensor("v_proj.weight"),
        "attn_output.weight": tensor("o_proj.weight"),
        "attn_q_norm.weight": norm_scale(tensor("q_norm.weight")),
        "attn_k_norm.weight": norm_scale(tensor("k_norm.weight")),
    }


def feed_forward(config: Config, tensor: Callable[[str], Tensor]) -> Tensors:
    parts = ("gate", "up", "down")
    if "num_experts" not in config:
        return {f"ffn_{part}.weight": tensor(f"{part}_proj.weight") for part in parts}
    return {f"ffn_{part}_shexp.weight": tensor(f"shared_expert.{part}_proj.weight") for part in parts} | {
        "ffn_gate_inp.weight": to_float32(tensor("gate.weight")),
        "ffn_gate_inp_shexp.weight": tensor("shared_expert_gate.weight")[0],
        "ffn_gate_up_exps.weight": tensor("experts.gate_up_proj"),
        "ffn_down_exps.weight": tensor("experts.down_proj"),
    }


def qwen3_5(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    add_qwen3_5_metadata(writer, config)
    tensors = {name.replace("language_model.", ""): values for name, values in tensors.items()}

    def under(prefix: str) -> Callable[[str], Tensor]:
        return lambda name: tensors[f"{prefix}.{name}"]

    converted = {
        "token_embd.weight": tensors["model.embed_tokens.weight"],
        "output_norm.weight": norm_scale(tensors["model.norm.weight"]),
    }
    if "lm_head.weight" in tensors:
        converted["output.weight"] = tensors["lm_head.weight"]
    for index, kind in enumerate(config["layer_types"]):
        layer = f"model.layers.{index}"
        block = {
            "attn_norm.weight": norm_scale(tensors[f"{layer}.input_layernorm.weight"]),
            "post_attention_norm.weight": norm_scale(tensors[f"{layer}.post_attention_layernorm.weight"]),
        }
        if kind == "linear_attention":
            block |= linear_attention(config, under(f"{layer}.linear_attn"))
        else:
            block |= full_attention(under(f"{layer}.self_attn"))
        block |= feed_forward(config, under(f"{layer}.mlp"))
        converted |= {f"blk.{index}.{name}": values for name, values in block.items()}
    return converted


#: llama.cpp's name for the architecture, and the layout, by the text model's `model_type`.
LAYOUTS: dict[str, tuple[str, Layout]] = {
    "llama": ("llama", llama),
    "smollm3": ("smollm3", llama),
    "qwen3_5_text": ("qwen35", qwen3_5),
    "qwen3_5_moe_text": ("qwen35moe", qwen3_5),
    "mistral": ("llama", llama),
    "qwen2": ("qwen2", dense),
    "qwen3": ("qwen3", dense),
    "qwen3_moe": ("qwen3moe", qwen3_moe),
    "gpt_oss": ("gpt-oss", gpt_oss),
    "gemma4_text": ("gemma4", gemma4),
}

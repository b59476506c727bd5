"""The KV connector that vLLM loads. vLLM makes one instance for its scheduler, and one for each rank."""

import logging
import os
import socket
from collections import Counter
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from vllm.distributed import get_pp_group, get_tp_group
from vllm.distributed.kv_transfer.kv_connector.v1.base import (
    KVConnectorBase_V1,
    KVConnectorHandshakeMetadata,
    KVConnectorMetadata,
    KVConnectorWorkerMetadata,
)

from .adapters import Adapters
from .caches import describe_format, read_pages, unsupported_reason
from .client import HOST_MEMORY, Client, format_id
from .errors import RepriseError
from .loader import preload_in_children
from .scheduler import ConnectorScheduler, EngineConfig
from .settings import Settings
from .transfers import StepTransfers
from .worker import ConnectorWorker, Results

logger = logging.getLogger("vllm.reprise")

# vLLM imports this module to check its configuration, before it spawns the processes that need the library.
preload_in_children()


@dataclass
class RankFormat(KVConnectorHandshakeMetadata):
    block_format: int


@dataclass
class StepMetadata(KVConnectorMetadata):
    transfers: StepTransfers


@dataclass
class EndedSaves(KVConnectorWorkerMetadata):
    ranks_by_ticket: Counter[int]

    def aggregate(self, other: "EndedSaves") -> "EndedSaves":
        return EndedSaves(self.ranks_by_ticket + other.ranks_by_ticket)


class RepriseConnector(KVConnectorBase_V1):
    # On a rank, its own block format. On the scheduler, that of the first rank.
    _format: int
    # Only on the scheduler.
    _scheduler: ConnectorScheduler
    _adapters: Adapters | None = None
    # Only on a rank.
    _worker: ConnectorWorker
    _is_on_gpu: bool

    def __init__(self, vllm_config: Any, role: Any, kv_cache_config: Any) -> None:
        super().__init__(vllm_config, role, kv_cache_config)
        self._settings = Settings.read(self._kv_transfer_config.kv_connector_extra_config)
        if reason := unsupported_reason(vllm_config, kv_cache_config):
            raise RepriseError(f"the connector cannot be used with {reason}")
        # By default a load that fails would fail its request. The scheduler reads this after making us.
        vllm_config.kv_transfer_config.kv_load_failure_policy = "recompute"
        self._group = kv_cache_config.kv_cache_groups[0]
        self._page_tokens: int = self._group.kv_cache_spec.block_size
        self._results = Results()
        name = f"vllm-{socket.gethostname()}-{os.getpid()}-{role.name.lower()}"
        self._client = Client(self._settings.cluster, name)

    @property
    def requires_kv_delivery(self) -> bool:
        return False

    def shutdown(self) -> None:
        self._client.close()
        if self._adapters is not None:
            self._adapters.close()

    # A rank's side

    def register_kv_caches(self, kv_caches: dict[str, Any]) -> None:
        config = self._vllm_config
        # Layers that share a cache have one tensor. They are kept, since the library has their addresses.
        names = {kv_caches[name].data_ptr(): name for name in self._group.layer_names}
        self._caches = {name: kv_caches[name] for name in names.values()}
        pages, layers = read_pages(config, self._caches)
        replicas = self._kv_cache_config.kv_tp_replicas
        self._format = format_id(describe_format(config, self._settings, layers, replicas))
        self._is_on_gpu = pages.gpu != HOST_MEMORY
        self._client.attach(self._format, pages, self._settings.timeout_s)

        tensor_rank = get_tp_group().rank_in_group
        self._worker = ConnectorWorker(
            self._client, self._page_tokens, is_replica=tensor_rank % replicas != 0
        )
        if tensor_rank == 0 and get_pp_group().is_first_rank and self._kv_transfer_config.is_kv_consumer:
            self._client.announce(config.model_config.served_model_name)
        logger.info("Reprise keeps this rank's blocks in the format %016x", self._format)

    def get_handshake_metadata(self) -> RankFormat:
        return RankFormat(self._format)

    def start_load_kv(self, forward_context: Any, **details: Any) -> None:
        self._worker.load(self._get_connector_metadata().transfers.loads)

    def wait_for_layer_load(self, layer_name: str) -> None:
        """A request is not scheduled until its load has ended."""

    def save_kv_layer(self, layer_name: str, kv_layer: Any, attn_metadata: Any, **details: Any) -> None:
        """A block has all layers, so it is saved after the step."""

    def wait_for_save(self) -> None:
        if not (saves := self._get_connector_metadata().transfers.saves):
            return
        if self._is_on_gpu:
            computed = torch.cuda.Event()
            computed.record()
            self._worker.save(saves, computed.query)
        else:
            self._worker.save(saves, lambda: True)

    def get_finished(self, finished_req_ids: set[str]) -> tuple[None, set[str]]:
        """vLLM calls this once in each step, before the two that follow."""
        self._results = self._worker.collect()
        return None, self._results.loaded_requests

    def get_block_ids_with_load_errors(self) -> set[int]:
        return self._results.invalid_pages

    def build_connector_worker_meta(self) -> EndedSaves | None:
        return EndedSaves(Counter(self._results.ended_saves)) if self._results.ended_saves else None

    # The scheduler's side

    def set_xfer_handshake_metadata_pp_aware(self, metadata: dict[tuple[int, int], RankFormat]) -> None:
        """The ranks are ready, and no request has come yet."""
        settings, transfer, lora = self._settings, self._kv_transfer_config, self._vllm_config.lora_config
        self._client.mirror(sorted({rank.block_format for rank in metadata.values()}))
        self._format = metadata[min(metadata)].block_format
        started_ns = psutil.Process().create_time() * 1e9
        self._adapters = Adapters(
            str(lora and lora.lora_dtype),
            lambda changed_ns: settings.immutable_adapters or changed_ns < started_ns,
        )
        engine = EngineConfig(
            self._page_tokens,
            len(metadata),
            settings.retention_s,
            transfer.is_kv_consumer,
            transfer.is_kv_producer,
        )
        self._scheduler = ConnectorScheduler(
            engine, self._client, self._adapters, self._kv_cache_manager.block_pool
        )

    def get_num_new_matched_tokens(self, request: Any, num_computed_tokens: int) -> tuple[int | None, bool]:
        tokens = self._scheduler.match(request, num_computed_tokens)
        return tokens, bool(tokens)

    def update_state_after_alloc(self, request: Any, blocks: Any, num_external_tokens: int) -> None:
        if num_external_tokens > 0:
            self._scheduler.load(request, blocks.get_block_ids()[0], num_external_tokens)

    def build_connector_meta(self, scheduler_output: Any) -> StepMetadata:
        step = scheduler_output
        return StepMetadata(self._scheduler.plan(step.num_scheduled_tokens, step.kv_connector_block_state))

    def update_connector_output(self, connector_output: Any) -> None:
        if (ended := connector_output.kv_connector_worker_meta) is not None:
            self._scheduler.saved(ended.ranks_by_ticket)

    def request_finished(self, request: Any, block_ids: list[int]) -> tuple[bool, dict[str, int] | None]:
        """An upstream worker asks for the format, since engines of one model may differ in it."""
        self._scheduler.forget(request.request_id)
        is_asked = "reprise_format" in (request.kv_transfer_params or {})
        return False, {"reprise_format": self._format} if is_asked else None

    def has_pending_push_work(self) -> bool:
        return self._scheduler.is_saving()

    def has_pending_block_frees(self) -> bool:
        return self._scheduler.will_free_pages()

    def reset_cache(self) -> bool:
        logger.warning("The weights may have changed, so Reprise shares this engine's blocks with no other")
        self._scheduler.stop_sharing()
        return True

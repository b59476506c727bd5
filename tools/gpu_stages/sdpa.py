"""PyTorch's attention for one layer of a load, at its best.

Its KV is contiguous, and on a GPU it is replayed from a graph, as ours is. An append is not masked, as
cuDNN's back end cannot align a mask with the last position. That is under 1% more work.
"""

import statistics
import time
from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from .sizes import Load, Shape

BACKENDS = {"flash": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}
#: Layers take turns until their KV comes to this, which is far more than any L2 cache.
ROTATED_BYTES = 1 << 30


def median_seconds(work: Callable[[], None], device: str) -> float:
    work()  # cuDNN plans its kernel, which it cannot do in a capture.
    if device != "cpu":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()

        def work() -> None:
            graph.replay()
            torch.cuda.synchronize()

    times = []
    for _ in range(6):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def seconds_by_backend(load: Load, shape: Shape, device: str) -> dict[str, float]:
    """A back end that cannot do it is left out."""

    def heads(count: int, tokens: int) -> torch.Tensor:
        return torch.randn(load.sequences, count, tokens, shape.head_dim, dtype=torch.bfloat16, device=device)

    layers, kv_heads, end = shape.num_hidden_layers, shape.num_key_value_heads, load.position + load.tokens
    layer_bytes = load.sequences * end * shape.kv_bytes_per_token // layers
    kv = [
        (heads(kv_heads, end), heads(kv_heads, end))
        for _ in range(min(layers, ROTATED_BYTES // layer_bytes + 1))
    ]
    is_causal = load.position == 0
    queries = heads(shape.num_attention_heads, load.tokens)
    # With no mask, the heads that share KV can also be given as more rows of one head.
    layouts = (
        [queries] if is_causal else [queries, queries.reshape(load.sequences, kv_heads, -1, shape.head_dim)]
    )

    def time_layer(query: torch.Tensor) -> float:
        def attend() -> None:
            for layer in range(layers):
                keys, values = kv[layer % len(kv)]
                scaled_dot_product_attention(
                    query, keys, values, is_causal=is_causal, enable_gqa=query is queries
                )

        return median_seconds(attend, device) / layers

    best: dict[str, float] = {}
    for name, backend in BACKENDS.items():
        for layout in layouts:
            try:
                with sdpa_kernel(backend):
                    seconds = time_layer(layout)
            except RuntimeError as error:
                print(
                    f"{name} cannot do {load.name} with queries of {list(layout.shape)}: {error}", flush=True
                )
            else:
                best[name] = min(seconds, best.get(name, seconds))
    return best

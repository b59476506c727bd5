"""The model and workload sizes, for a GPU and for a rehearsal."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """A Llama model's dimensions, named as in config.json."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int

    @property
    def kv_bytes_per_token(self) -> int:
        return 4 * self.num_hidden_layers * self.num_key_value_heads * self.head_dim


@dataclass(frozen=True)
class Load:
    """Sequences that each have KV up to `position`, and compute `tokens` more."""

    sequences: int
    position: int
    tokens: int

    @property
    def name(self) -> str:
        if self.tokens == 1:
            return f"decoding {self.sequences} at {self.position:,}"
        if self.position == 0:
            return f"prefill of {self.tokens:,}"
        return f"append of {self.tokens:,} at {self.position:,}"


@dataclass(frozen=True)
class Sizes:
    """The defaults are for Llama 3.1 8B on a GPU."""

    shape: Shape = Shape(128_256, 4096, 14_336, 32, 32, 8, 128)
    #: Where answers are compared with transformers', and how much of the pool they must have filled by then.
    depths: tuple[int, ...] = (16, 1000, 4000, 33_000, 66_000, 100_000)
    min_pool_bytes: int = 8 << 30  # Which is 2^32 elements.
    #: An agent's history, what each turn adds to it, and each reply.
    history_tokens: int = 80_000
    append_tokens: int = 1000
    reply_tokens: int = 64
    agents: int = 6
    turns: int = 4
    #: Each prompt of a flood, and how often an interactive request is timed beside it.
    flood_tokens: int = 32_000
    probes: int = 8
    #: Long enough that a worker can be killed before it ends.
    long_reply_tokens: int = 200
    #: The side of the matrices whose product gives the card's own rate.
    matrix_side: int = 8192
    loads: tuple[Load, ...] = (
        Load(1, 0, 4096),
        Load(1, 80_000, 544),
        Load(1, 80_000, 1024),
        Load(1, 80_000, 1088),
        Load(1, 4000, 1),
        Load(64, 4000, 1),
        Load(6, 80_000, 1),
    )


TINY = Sizes(
    shape=Shape(49_200, 128, 96, 2, 2, 1, 64),
    depths=(16, 300, 1000),
    min_pool_bytes=1 << 18,
    history_tokens=8000,
    append_tokens=100,
    reply_tokens=8,
    agents=2,
    turns=2,
    flood_tokens=1000,
    probes=2,
    long_reply_tokens=2500,
    matrix_side=16,
    loads=(Load(1, 0, 64), Load(1, 300, 20), Load(1, 40, 1), Load(3, 300, 1)),
)

"""An agent's history comes back from each tier while others decode, and no answer changes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise

from tools.bench.client import BLOCK_TOKENS, Completion

from .agreement import TOLERANCE, TOP_TOKENS, distance
from .checkpoint import Words
from .cluster import Cluster
from .harness import Harness
from .report import Verdict

BACKGROUND_STREAMS = 4
BACKGROUND_PROMPT_TOKENS = 40
REPLY_TOKENS = 8
#: A few steps. Waiting behind the whole of a restore from the host would take about 0.2 s.
ITL_TARGET_S = 0.05


class Transfers:
    def __init__(self, harness: Harness, cluster: Cluster) -> None:
        self.harness, self.cluster = harness, cluster
        self.words = Words(harness.model())
        self.sessions = cluster.sessions(1 + BACKGROUND_STREAMS)
        # The second evicts the first from the pool.
        self.histories = [self.words.draw(harness.sizes.history_tokens) for _ in range(2)]
        self.cold = [self.ask("a", history) for history in self.histories]
        cluster.await_shard(2 * (harness.sizes.history_tokens // BLOCK_TOKENS))

    def headers(self, node: str, nth: int = 0) -> dict[str, str]:
        return {
            "x-reprise-session": self.sessions[node][nth],
            "x-reprise-class": "interactive" if nth else "agent",
        }

    def ask(self, node: str, prompt: Sequence[int], tokens: int = REPLY_TOKENS) -> Completion:
        return self.cluster.gateway.complete(prompt, tokens, self.headers(node), TOP_TOKENS)

    @contextmanager
    def background_streams(self, node: str) -> Iterator[list[Completion]]:
        """Keeps other streams decoding one prompt on this node, and gives their replies."""
        prompt = self.words.draw(BACKGROUND_PROMPT_TOKENS)
        replies: list[Completion] = []
        started, stop = threading.Semaphore(0), threading.Event()

        def decode(nth: int, on_first_token: Callable[[], None] = lambda: None) -> None:
            tokens, headers = self.harness.sizes.reply_tokens, self.headers(node, nth)
            replies.append(self.cluster.gateway.complete(prompt, tokens, headers, TOP_TOKENS, on_first_token))

        def keep_decoding(nth: int) -> None:
            decode(nth, started.release)
            while not stop.is_set():
                decode(nth)

        decode(1)  # Alone, for the others to be compared with.
        with ThreadPoolExecutor(BACKGROUND_STREAMS) as pool:
            loops = [pool.submit(keep_decoding, 1 + nth) for nth in range(BACKGROUND_STREAMS)]
            for loop in loops:
                loop.add_done_callback(lambda _: started.release())  # If it fails before its first token.
                started.acquire()
            try:
                yield replies
            finally:
                stop.set()
        for loop in loops:
            loop.result()

    def restore(self, check: str, node: str, history: int, tier: str) -> None:
        sizes, cold = self.harness.sizes, self.cold[history]
        with self.harness.attempt(check):
            with self.background_streams(node) as replies:
                reply = self.ask(node, self.histories[history])
            alone, *others = replies
            change = max(distance(cold.top, reply.top), *(distance(alone.top, other.top) for other in others))
            restored = reply.cached[tier]
            computed = sizes.history_tokens - sum(reply.cached.values())
            is_restored = (
                reply.node == node and restored > sizes.history_tokens / 2 and computed <= BLOCK_TOKENS
            )
            rate = restored * sizes.shape.kv_bytes_per_token / reply.ttft_s
            self.harness.check_that(
                check,
                is_restored and change <= TOLERANCE,
                f"{restored:,} tokens and {computed:,} computed, TTFT {reply.ttft_s:.2f} s "
                f"({rate / 1e9:.1f} GB/s; cold {cold.ttft_s:.1f} s); answers differ by {change:.3f}",
            )
            itl_s = max_itl_s(others)
            self.harness.report(
                f"decoding beside a restore {check}",
                Verdict.on_target(itl_s <= ITL_TARGET_S),
                f"max inter-token latency {1e3 * itl_s:.0f} ms, {1e3 * max_itl_s([alone]):.0f} ms alone",
            )

    def check_ipc(self) -> None:
        """The sender's UCX table predicts how the receiver will read GPU memory. A receiver that cannot
        open that memory falls back without a warning, but then prints a table of its own."""
        memory = "host" if self.harness.is_rehearsal else "cuda"
        expected = self.cluster.transports("a", rf"\(rndv\) from {memory}")
        chosen = self.cluster.transports("b", f"data fetch.* into {memory}") or expected
        is_right = bool(chosen) if self.harness.is_rehearsal else "cuda_ipc" in chosen
        self.harness.check_that(
            "CUDA IPC between them", is_right, f"UCX chose {', '.join(sorted(chosen)) or 'nothing'}"
        )

    def kill_in_mid_reply(self, check: str) -> None:
        """Kills the node whose memory the other has mapped. The reply must still end correctly."""
        prompt, tokens = self.histories[0], self.harness.sizes.long_reply_tokens
        gateway, victim = self.cluster.gateway, self.cluster.nodes["a"]
        with self.harness.attempt(check), victim:
            reply = gateway.complete(
                prompt, tokens, self.headers("a"), TOP_TOKENS, on_first_token=victim.kill
            )
            generated = [self.words.token_of[text] for text, _ in reply.tokens]
            change = distance(reply.top[-1:], self.ask("b", prompt + generated[:-1], 1).top)
            self.harness.check_that(
                check,
                len(generated) == tokens and reply.node == "b" and change <= TOLERANCE,
                f"{len(generated)} of {tokens} tokens, the last from {reply.node}, after a pause of "
                f"{max_itl_s([reply]):.2f} s; it differs by {change:.3f} from a new call's",
            )


def max_itl_s(replies: Sequence[Completion]) -> float:
    return max(end - begin for reply in replies for begin, end in pairwise(reply.arrivals_s))


def run(harness: Harness) -> None:
    harness.run_tests("the connector's copier", [harness.program("connector_test")])
    background_tokens = BACKGROUND_PROMPT_TOKENS + harness.sizes.reply_tokens + BLOCK_TOKENS
    pool_tokens = (
        harness.sizes.history_tokens
        + harness.sizes.long_reply_tokens
        + 2 * BACKGROUND_STREAMS * background_tokens
    )
    with Cluster(harness, pool_tokens) as cluster:
        cluster.start()
        transfers = Transfers(harness, cluster)
        transfers.restore("from the host tier", "a", 0, "host")
        transfers.restore("from another node", "b", 0, "peer")
        transfers.check_ipc()
        transfers.kill_in_mid_reply("a node killed in mid-reply")
        transfers.restore("from a shard", "b", 1, "shard")
        damaged = cluster.gateway.metrics().series("worker_damaged_blocks_total").values()
        harness.check_that("fetched blocks' checksums", set(damaged) == {0}, f"{sum(damaged):.0f} damaged")

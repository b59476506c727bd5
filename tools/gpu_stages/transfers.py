"""An agent's history comes back from each tier while others decode, and no answer changes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise

from serving import BLOCK_TOKENS, Reply

from .agreement import TOLERANCE, TOP_TOKENS, distance
from .checkpoint import Words
from .cluster import Cluster
from .report import Verdict
from .rig import Rig

BYSTANDERS = 4
BYSTANDER_PROMPT_TOKENS = 40
REPLY_TOKENS = 8
#: A few steps. Waiting behind the whole of a restore from the host would take about 0.2 s.
GAP_TARGET_S = 0.05


class Transfers:
    def __init__(self, rig: Rig, cluster: Cluster) -> None:
        self.rig, self.cluster = rig, cluster
        self.words = Words(rig.model())
        self.sessions = cluster.sessions(1 + BYSTANDERS)
        # The second pushes the first out of the pool.
        self.histories = [self.words.draw(rig.sizes.history_tokens) for _ in range(2)]
        self.cold = [self.ask("a", history) for history in self.histories]
        cluster.await_shard(2 * (rig.sizes.history_tokens // BLOCK_TOKENS))

    def headers(self, node: str, nth: int = 0) -> dict[str, str]:
        return {
            "x-reprise-session": self.sessions[node][nth],
            "x-reprise-class": "interactive" if nth else "agent",
        }

    def ask(self, node: str, prompt: Sequence[int], tokens: int = REPLY_TOKENS) -> Reply:
        return self.cluster.gateway.complete(prompt, tokens, self.headers(node), TOP_TOKENS)

    @contextmanager
    def bystanders(self, node: str) -> Iterator[list[Reply]]:
        """Others decode on this node meanwhile, the same prompt again and again. Gives their replies."""
        prompt = self.words.draw(BYSTANDER_PROMPT_TOKENS)
        replies: list[Reply] = []
        under_way, stop = threading.Semaphore(0), threading.Event()

        def decode(nth: int, on_first_token: Callable[[], None] = lambda: None) -> None:
            tokens, headers = self.rig.sizes.reply_tokens, self.headers(node, nth)
            replies.append(self.cluster.gateway.complete(prompt, tokens, headers, TOP_TOKENS, on_first_token))

        def keep_decoding(nth: int) -> None:
            decode(nth, under_way.release)
            while not stop.is_set():
                decode(nth)

        decode(1)  # Alone, for the others to be compared with.
        with ThreadPoolExecutor(BYSTANDERS) as pool:
            loops = [pool.submit(keep_decoding, 1 + nth) for nth in range(BYSTANDERS)]
            for loop in loops:
                loop.add_done_callback(lambda _: under_way.release())  # If it fails before its first token.
                under_way.acquire()
            try:
                yield replies
            finally:
                stop.set()
        for loop in loops:
            loop.result()

    def restore(self, check: str, node: str, history: int, tier: str) -> None:
        sizes, cold = self.rig.sizes, self.cold[history]
        with self.rig.attempt(check):
            with self.bystanders(node) as replies:
                reply = self.ask(node, self.histories[history])
            alone, *others = replies
            change = max(distance(cold.top, reply.top), *(distance(alone.top, other.top) for other in others))
            restored = reply.cached[tier]
            computed = sizes.history_tokens - sum(reply.cached.values())
            is_restored = (
                reply.node == node and restored > sizes.history_tokens / 2 and computed <= BLOCK_TOKENS
            )
            rate = restored * sizes.shape.kv_bytes_per_token / reply.first_token_s
            self.rig.judge(
                check,
                is_restored and change <= TOLERANCE,
                f"{restored:,} tokens and {computed:,} computed, TTFT {reply.first_token_s:.2f} s "
                f"({rate / 1e9:.1f} GB/s; cold {cold.first_token_s:.1f} s); answers differ by {change:.3f}",
            )
            gap_s = longest_gap_s(others)
            self.rig.report(
                f"decoding beside a restore {check}",
                Verdict.on_target(gap_s <= GAP_TARGET_S),
                f"the longest gap is {1e3 * gap_s:.0f} ms, and {1e3 * longest_gap_s([alone]):.0f} ms alone",
            )

    def check_ipc(self) -> None:
        """The sender's table is its guess at what the receiver will do with a GPU's memory. A receiver that
        cannot open that memory falls back in silence, but then prints a table of its own."""
        memory = "host" if self.rig.is_rehearsal else "cuda"
        expected = self.cluster.transports("a", rf"\(rndv\) from {memory}")
        chosen = self.cluster.transports("b", f"data fetch.* into {memory}") or expected
        is_right = bool(chosen) if self.rig.is_rehearsal else "cuda_ipc" in chosen
        self.rig.judge(
            "CUDA IPC between them", is_right, f"UCX chose {', '.join(sorted(chosen)) or 'nothing'}"
        )

    def kill_in_mid_reply(self, check: str) -> None:
        """Of the node whose memory the other has mapped. The reply must end as if nothing had happened."""
        prompt, tokens = self.histories[0], self.rig.sizes.long_reply_tokens
        gateway, victim = self.cluster.gateway, self.cluster.nodes["a"]
        with self.rig.attempt(check), victim:
            reply = gateway.complete(
                prompt, tokens, self.headers("a"), TOP_TOKENS, on_first_token=victim.kill
            )
            said = [self.words.token_of[text] for text, _ in reply.tokens]
            change = distance(reply.top[-1:], self.ask("b", prompt + said[:-1], 1).top)
            self.rig.judge(
                check,
                len(said) == tokens and reply.node == "b" and change <= TOLERANCE,
                f"{len(said)} of {tokens} tokens, the last from {reply.node}, after a pause of "
                f"{longest_gap_s([reply]):.2f} s; it differs by {change:.3f} from a new call's",
            )


def longest_gap_s(replies: Sequence[Reply]) -> float:
    gaps_s: list[float] = [end - begin for reply in replies for begin, end in pairwise(reply.arrivals_s)]
    return max(gaps_s)


def run(rig: Rig) -> None:
    rig.run_tests("the connector's copier", [rig.program("connector_test")])
    bystander_tokens = BYSTANDER_PROMPT_TOKENS + rig.sizes.reply_tokens + BLOCK_TOKENS
    pool_tokens = rig.sizes.history_tokens + rig.sizes.long_reply_tokens + 2 * BYSTANDERS * bystander_tokens
    with Cluster(rig, pool_tokens) as cluster:
        cluster.start()
        transfers = Transfers(rig, cluster)
        transfers.restore("from the host tier", "a", 0, "host")
        transfers.restore("from another node", "b", 0, "peer")
        transfers.check_ipc()
        transfers.kill_in_mid_reply("a node killed in mid-reply")
        transfers.restore("from a shard", "b", 1, "shard")
        damaged = sum(cluster.gateway.values("worker_damaged_blocks_total"))
        rig.judge("fetched blocks' checksums", damaged == 0, f"{damaged:.0f} damaged")

"""`reprise bench`'s fixed workloads at agents' sizes. Each must finish, and compute only what is new."""

from tools.bench.client import Client
from tools.bench.processes import bench

from .agreement import TOLERANCE, TOP_TOKENS, distance
from .checkpoint import Words
from .harness import AS_AGENT, SERVER, Harness
from .report import Verdict

#: The most that a call computes beside its new words: its template, its own task, and a block's remainder.
CALL_OVERHEAD_TOKENS = 300


def run_bench(gateway: Client, workload: str, *flags: object) -> dict[str, float]:
    return bench(gateway.url, workload, "--name-class", *flags, program=SERVER)


def check_reuse(harness: Harness, gateway: Client, workload: str) -> None:
    sizes = harness.sizes
    flags = ["--words", sizes.history_tokens, "--agents", sizes.agents, "--turns", sizes.turns]
    flags += ["--append-words", sizes.append_tokens, "--reply-tokens", sizes.reply_tokens]
    run = run_bench(gateway, workload, *flags)
    appends = run["calls"] - sizes.agents
    max_tokens = (
        sizes.history_tokens
        + appends * (sizes.append_tokens + sizes.reply_tokens)
        + run["calls"] * CALL_OVERHEAD_TOKENS
    )
    harness.check_that(
        workload,
        sizes.history_tokens <= run["computed_tokens"] <= max_tokens,
        f"{run['calls']} calls in {run['wall_s']} s computed {run['computed_tokens']:,} "
        f"of {run['prompt_tokens']:,} tokens; TTFT p50 {run['ttft_p50_s']} s, p90 {run['ttft_p90_s']} s",
    )


def measure_flood(harness: Harness, gateway: Client) -> None:
    flags = ["--words", harness.sizes.flood_tokens, "--agents", 4, "--probes", harness.sizes.probes]
    run = run_bench(gateway, "noisy", *flags)
    harness.report(
        "noisy",
        Verdict.MEASURED,
        f"interactive TTFT p50 {run['alone_ttft_p50_s']} s alone, p90 {run['crowded_ttft_p90_s']} s in the "
        f"flood; max inter-token latency {run['crowded_longest_gap_s']} s",
    )


def run(harness: Harness) -> None:
    prompt = Words(harness.model()).draw(harness.sizes.append_tokens)
    with harness.serve() as gateway:
        before = gateway.complete(prompt, 8, AS_AGENT, TOP_TOKENS)
        for workload in ("agents", "fanout"):
            with harness.attempt(workload):
                check_reuse(harness, gateway, workload)
        with harness.attempt("noisy"):
            measure_flood(harness, gateway)
        change = distance(before.top, gateway.complete(prompt, 8, AS_AGENT, TOP_TOKENS).top)
        harness.check_that(
            "an answer from before, afterwards", change <= TOLERANCE, f"differs by {change:.3f}"
        )

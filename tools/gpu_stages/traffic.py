"""`reprise bench`'s fixed workloads at agents' sizes. Each must finish, and compute only what is new."""

import json

from serving import Gateway

from .agreement import TOLERANCE, TOP_TOKENS, distance
from .checkpoint import Words
from .child import Child
from .report import Verdict
from .rig import AS_AGENT, SERVER, Rig

#: The most that a call computes beside its new words: its template, its own task, and a block's remainder.
CALL_OVERHEAD_TOKENS = 300


def bench(gateway: Gateway, workload: str, *flags: object) -> dict[str, float]:
    command = [SERVER, "bench", workload, "--url", f"http://127.0.0.1:{gateway.port}", "--name-class", *flags]
    figures: dict[str, float] = json.loads(Child(workload, command).finish()[-1])
    return figures


def check_reuse(rig: Rig, gateway: Gateway, workload: str) -> None:
    sizes = rig.sizes
    flags = ["--words", sizes.history_tokens, "--agents", sizes.agents, "--turns", sizes.turns]
    flags += ["--append-words", sizes.append_tokens, "--reply-tokens", sizes.reply_tokens]
    run = bench(gateway, workload, *flags)
    appends = run["calls"] - sizes.agents
    most_tokens = (
        sizes.history_tokens
        + appends * (sizes.append_tokens + sizes.reply_tokens)
        + run["calls"] * CALL_OVERHEAD_TOKENS
    )
    rig.judge(
        workload,
        sizes.history_tokens <= run["computed_tokens"] <= most_tokens,
        f"{run['calls']} calls in {run['wall_s']} s computed {run['computed_tokens']:,} "
        f"of {run['prompt_tokens']:,} tokens; TTFT p50 {run['ttft_p50_s']} s, p90 {run['ttft_p90_s']} s",
    )


def measure_flood(rig: Rig, gateway: Gateway) -> None:
    run = bench(
        gateway, "noisy", "--words", rig.sizes.flood_tokens, "--agents", 4, "--probes", rig.sizes.probes
    )
    rig.report(
        "noisy",
        Verdict.MEASURED,
        f"interactive TTFT p50 {run['alone_ttft_p50_s']} s alone, p90 {run['crowded_ttft_p90_s']} s in the "
        f"flood; the longest gap is {run['crowded_longest_gap_s']} s",
    )


def run(rig: Rig) -> None:
    prompt = Words(rig.model()).draw(rig.sizes.append_tokens)
    with rig.serve() as gateway:
        before = gateway.complete(prompt, 8, AS_AGENT, TOP_TOKENS)
        for workload in ("agents", "fanout"):
            with rig.attempt(workload):
                check_reuse(rig, gateway, workload)
        with rig.attempt("noisy"):
            measure_flood(rig, gateway)
        change = distance(before.top, gateway.complete(prompt, 8, AS_AGENT, TOP_TOKENS).top)
        rig.judge("an answer from before, afterwards", change <= TOLERANCE, f"differs by {change:.3f}")

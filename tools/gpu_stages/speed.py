"""The engine's speed beside the card's own rates, and its attention beside PyTorch's."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from .agreement import TOLERANCE
from .child import Child
from .harness import Harness
from .report import Verdict
from .sizes import Load

Figures = Mapping[str, float]

#: The share of the card's rate that each should reach on an H100.
PREFILL_TARGET = 0.55
DECODE_TARGET = 0.75
COPY_TARGET = 0.85


class ResultReporter:
    """Reports each of the benchmark's results as it comes, in case the stage runs out of time."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self.loads = {load.name: load for load in harness.sizes.loads}
        self.card: Figures = {}
        #: Our time for one layer. PyTorch is timed later, once the benchmark has freed the GPU.
        self.attention_s: dict[Load, float] = {}

    def add(self, about: str, **found: float) -> None:
        if about == "card":
            self.report_card(found)
        elif about == "copies":
            self.report_copies(found)
        elif "attention_s" in found:
            self.attention_s[self.loads[about]] = found["attention_s"]
        elif lacking := found.get("lacking_kv_tokens"):
            self.harness.report(about, Verdict.SKIPPED, f"the card lacks room for {lacking:,.0f} tokens")
        else:
            self.report_load(self.loads[about], found)

    def report_card(self, card: Figures) -> None:
        self.card = card
        self.harness.report(
            "the card",
            Verdict.MEASURED,
            f"{card['flops'] / 1e12:.0f} TFLOP/s in bf16, {card['memory_bytes'] / 1e9:.0f} GB/s of memory, "
            f"{card['to_host_bytes'] / 1e9:.1f} GB/s to the host "
            f"and {card['to_device_bytes'] / 1e9:.1f} back",
        )

    def report_copies(self, found: Figures) -> None:
        for check, rate in {"offload": "to_host_bytes", "restore": "to_device_bytes"}.items():
            share = found[rate] / self.card[rate]
            figures = f"{found[rate] / 1e9:.1f} GB/s, {share:.0%} of a plain copy"
            self.harness.report(check, Verdict.on_target(share >= COPY_TARGET), figures)

    def report_load(self, load: Load, found: Figures) -> None:
        seconds = found["seconds"]
        if load.tokens == 1:
            share, rate = found["bytes"] / seconds / self.card["memory_bytes"], "bandwidth"
            verdict = Verdict.on_target(share >= DECODE_TARGET)
        else:
            share, rate = found["flops"] / seconds / self.card["flops"], "matrix rate"
            verdict = Verdict.on_target(share >= PREFILL_TARGET) if load.position == 0 else Verdict.MEASURED
        self.harness.report(
            load.name,
            verdict if found["error"] <= TOLERANCE else Verdict.FAILED,
            f"{1e3 * seconds:.1f} ms, {load.sequences * load.tokens / seconds:,.0f} tokens/s, "
            f"{share:.0%} of the card's {rate}; answers differ by {found['error']:.3f}",
        )


def compare_attention(harness: Harness, load: Load, own_s: float) -> None:
    check = f"attention in {load.name}"
    with harness.attempt(check):
        from .sdpa import BACKENDS, seconds_by_backend

        backends_s = seconds_by_backend(load, harness.sizes.shape, harness.device)
        figures = [
            f"{1e6 * own_s:,.0f} us a layer",
            *(
                f"{name} {1e6 * seconds:,.0f} us ({seconds / own_s:.2f}x)"
                for name, seconds in backends_s.items()
            ),
            *(f"{name} refuses it" for name in BACKENDS if name not in backends_s),
        ]
        harness.report(check, Verdict.MEASURED if backends_s else Verdict.FAILED, "; ".join(figures))


def run(harness: Harness) -> None:
    reporter = ResultReporter(harness)
    loads = [asdict(load) | {"name": load.name} for load in harness.sizes.loads]
    plan = {"model": str(harness.model()), "matrix_side": harness.sizes.matrix_side, "loads": loads}
    command = [harness.program("gpu_speed"), json.dumps(plan)]
    with harness.attempt("the benchmark"), Child("gpu_speed", command) as benchmark:
        for line in benchmark.follow():
            if line.startswith("{"):
                reporter.add(**json.loads(line))
        benchmark.finish()
    for load, own_s in reporter.attention_s.items():
        compare_attention(harness, load, own_s)

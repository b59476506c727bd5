"""The engine's speed beside the card's own rates, and its attention beside PyTorch's."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict

from .agreement import TOLERANCE
from .child import Child
from .report import Verdict
from .rig import Rig
from .sizes import Load

Figures = Mapping[str, float]

#: The share of the card's rate that each should reach on an H100.
PREFILL_TARGET = 0.55
DECODE_TARGET = 0.75
COPY_TARGET = 0.85


def measure(rig: Rig) -> dict[str, dict[str, float]]:
    """All that the benchmark found, even if it then failed, by what it is about."""
    loads = [asdict(load) | {"name": load.name} for load in rig.sizes.loads]
    plan = {"model": str(rig.model()), "matrix_side": rig.sizes.matrix_side, "loads": loads}
    benchmark = Child("gpu_speed", [rig.program("gpu_speed"), json.dumps(plan)])
    with rig.attempt("the benchmark"):
        benchmark.finish()
    findings: dict[str, dict[str, float]] = defaultdict(dict)
    for finding in (json.loads(line) for line in benchmark.lines if line.startswith("{")):
        findings[finding.pop("about")].update(finding)
    return findings


def verdict_on(share: float, target: float) -> Verdict:
    return Verdict.MET if share >= target else Verdict.MISSED


def report_load(rig: Rig, load: Load, found: Figures, card: Figures) -> None:
    if "lacking_kv_tokens" in found:
        return rig.report(
            load.name, Verdict.SKIPPED, f"the card lacks room for {found['lacking_kv_tokens']:,.0f} tokens"
        )
    seconds = found["seconds"]
    if load.tokens == 1:
        share, rate = found["bytes"] / seconds / card["memory_bytes"], "bandwidth"
        verdict = verdict_on(share, DECODE_TARGET)
    else:
        share, rate = found["flops"] / seconds / card["flops"], "matrix rate"
        verdict = verdict_on(share, PREFILL_TARGET) if load.position == 0 else Verdict.MEASURED
    return rig.report(
        load.name,
        verdict if found["error"] <= TOLERANCE else Verdict.FAILED,
        f"{1e3 * seconds:.1f} ms, {load.sequences * load.tokens / seconds:,.0f} tokens/s, "
        f"{share:.0%} of the card's {rate}; answers differ by {found['error']:.3f}",
    )


def report_attention(rig: Rig, load: Load, own_s: float) -> None:
    check = f"attention in {load.name}"
    with rig.attempt(check):
        from .sdpa import BACKENDS, seconds_by_backend

        peers = seconds_by_backend(load, rig.sizes.shape, rig.device)
        figures = [f"{1e6 * own_s:,.0f} us a layer"]
        for name in BACKENDS:
            figures.append(
                f"{name} {1e6 * peers[name]:,.0f} us ({peers[name] / own_s:.2f}x)"
                if name in peers
                else f"{name} refuses it"
            )
        rig.report(check, Verdict.MEASURED if peers else Verdict.FAILED, "; ".join(figures))


def run(rig: Rig) -> None:
    findings = measure(rig)
    if not (card := findings["card"]):
        return
    rig.report(
        "the card",
        Verdict.MEASURED,
        f"{card['flops'] / 1e12:.0f} TFLOP/s in bf16, {card['memory_bytes'] / 1e9:.0f} GB/s of memory, "
        f"{card['to_host_bytes'] / 1e9:.1f} GB/s to the host and {card['to_device_bytes'] / 1e9:.1f} back",
    )
    for load in rig.sizes.loads:
        if findings[load.name]:
            report_load(rig, load, findings[load.name], card)
    for check, rate in {"offload": "to_host_bytes", "restore": "to_device_bytes"}.items():
        if copies := findings["copies"]:
            share = copies[rate] / card[rate]
            rig.report(
                check,
                verdict_on(share, COPY_TARGET),
                f"{copies[rate] / 1e9:.1f} GB/s, {share:.0%} of a plain copy",
            )
    for load in rig.sizes.loads:
        if own_s := findings[load.name].get("attention_s"):
            report_attention(rig, load, own_s)

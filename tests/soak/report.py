"""A run as Markdown, and its records as files."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from tools.bench.tables import print_head, print_row

from .layout import NODES
from .records import Run
from .verdict import PROCESS_SLACK, TIERS, Trend, calls_across, outcome_of, trends_of

SHOWN_FAILURES = 20


def save(run: Run, folder: Path) -> None:
    for name, records in (("calls", run.calls), ("faults", run.faults), ("samples", run.samples)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(asdict(each)) + "\n" for each in records))


def listed(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {count:,.0f}" for name, count in counts.items()) or "none"


def cell(trend: Trend) -> str:
    digits = 1 if trend.measure.endswith("_mib") else 0
    text = f"{trend.before:.{digits}f} to {trend.after:.{digits}f} (+{trend.allowed:.{digits}f})"
    return text if trend.is_flat else f"**{text}**"


def print_totals(run: Run) -> None:
    outcomes = Counter(map(outcome_of, run.calls))
    across = [len(calls_across(injected, run.calls)) for injected in run.faults]
    last = {(sample.source, sample.incarnation): sample.values for sample in run.samples}
    cpu_s = sum(values.get("cpu_s", 0) for values in last.values())
    idle_flows = max((sample.values.get("idle_flows", 0) for sample in run.samples), default=0)
    rows = {
        "Load": f"{run.duration_s / 60:.1f} minutes, {cpu_s:.0f} s of the nodes' CPU",
        "Answers": listed({outcome: outcomes[outcome] for outcome in ("right", "wrong", "lost")}),
        "Calls": listed(Counter(call.kind for call in run.calls)),
        "APIs": listed(Counter(call.api for call in run.calls)),
        "Slowest call": f"{max((call.ended_s - call.began_s for call in run.calls), default=0):.1f} s",
        "Faults": listed(Counter(injected.fault.kind for injected in run.faults)),
        "Faults with calls on the worker, or queued": sum(injected.was_under_load for injected in run.faults),
        "Calls in flight across a fault": f"{sum(across)}; at least {min(across, default=0)} across each",
        "Tokens reused": listed({tier: last.get(("cluster", 0), {}).get(tier, 0) for tier in TIERS}),
        "Most idle flows remembered": f"{idle_flows:,.0f}",
        "When idle": listed(run.idle_gauges),
    }
    print_head("What", "Figure")
    for row in rows.items():
        print_row(*row)


def print_report(run: Run, failures: Sequence[str]) -> None:
    print(f"## Soak: {'FAILED' if failures else 'passed'}\n")
    print_totals(run)
    print("\nLevels in the middle and last thirds of each node's longest uptime, and the allowed rise:\n")
    print_head("Node", "minutes", *PROCESS_SLACK)
    for node in NODES:
        if trends := trends_of(run, node):
            print_row(node, f"{trends[0].uptime_s / 60:.1f}", *map(cell, trends))
    print("\n" + "; ".join(f"{trend.measure} {cell(trend)}" for trend in trends_of(run, "cluster")) + "\n")
    for failure in failures[:SHOWN_FAILURES]:
        print("-", failure)
    if len(failures) > SHOWN_FAILURES:
        print(f"- and {len(failures) - SHOWN_FAILURES} more")

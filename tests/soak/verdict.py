"""Judges a run from its records alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from .layout import NODES, role_of
from .records import Call, InjectedFault, Run, Sample

TIERS = ("device", "host", "peer", "shard", "disk")
WORK_GAUGES = (
    "open_calls",
    "queued_calls",
    "running_calls",
    "active_flows",
    "worker_sequences",
    "worker_claimed_pages",
)

#: How far a level may rise from the middle third of a process's uptime to the last.
PROCESS_SLACK = {"resident_mib": 16, "anonymous_mib": 2, "shared_mappings": 2, "descriptors": 2, "threads": 0}
CLUSTER_SLACK = {"sessions": 3, "open_calls": 4, "queued_calls": 4, "running_calls": 4, "active_flows": 4}
#: The bytes kept for each call by design: a gateway's records of calls and tasks, and a router's of idle
#: flows. Their limits take over 16,384 calls to reach, and no setting lowers them.
KEPT_BYTES_PER_CALL = {"gateway": 3072, "router": 256}
#: Blocks pass through transfer pools and each thread's heap, which keep the pages of their largest burst.
HIGH_WATER_MIB = {"worker": 8, "shard": 8}
MIN_SAMPLES = 5


def outcome_of(call: Call) -> Literal["right", "wrong", "lost"]:
    answer, reference = call.answer, call.reference
    if isinstance(answer, str):
        return "lost"
    logprobs = reference.logprobs if call.api == "chat" else ()
    if answer.tokens is not None:
        is_right = answer == replace(reference, logprobs=logprobs)
    else:
        is_right = (
            reference.text.startswith(answer.text) and answer.logprobs == logprobs[: len(answer.logprobs)]
        )
    return "right" if is_right else "wrong"


def calls_across(injected: InjectedFault, calls: Sequence[Call]) -> list[Call]:
    return [call for call in calls if call.began_s < injected.at_s < call.ended_s]


@dataclass(frozen=True)
class Trend:
    source: str
    measure: str
    uptime_s: float
    before: float
    after: float
    allowed: float

    @property
    def is_flat(self) -> bool:
        return self.after - self.before <= self.allowed


def level(samples: Sequence[Sample], measure: str) -> float:
    """The lower quartile, which a leak raises and a burst does not."""
    return sorted(sample.values[measure] for sample in samples)[len(samples) // 4]


def longest_incarnation(run: Run, source: str) -> list[Sample]:
    incarnations: dict[int, list[Sample]] = {}
    for sample in run.samples:
        if sample.source == source and sample.at_s <= run.duration_s:
            incarnations.setdefault(sample.incarnation, []).append(sample)
    return max(incarnations.values(), key=len, default=[])


def trends_of(run: Run, source: str) -> list[Trend]:
    """Over the longest uptime, whose first third is a warm-up. Empty with too few healthy samples."""
    incarnation = longest_incarnation(run, source)
    third = len(incarnation) // 3
    before = [sample for sample in incarnation[third : 2 * third] if sample.is_healthy]
    after = [sample for sample in incarnation[2 * third :] if sample.is_healthy]
    if min(len(before), len(after)) < MIN_SAMPLES:
        return []
    calls = sum(incarnation[third].at_s <= call.ended_s < incarnation[2 * third].at_s for call in run.calls)
    role = role_of(source)
    by_design_mib = calls * KEPT_BYTES_PER_CALL.get(role, 0) / 2**20 + HIGH_WATER_MIB.get(role, 0)
    return [
        Trend(
            source,
            measure,
            incarnation[-1].at_s - incarnation[0].at_s,
            level(before, measure),
            level(after, measure),
            slack + (by_design_mib if measure.endswith("_mib") else 0),
        )
        for measure, slack in (CLUSTER_SLACK if source == "cluster" else PROCESS_SLACK).items()
    ]


def growth_in(run: Run) -> Iterator[str]:
    for source in (*NODES, "cluster"):
        trends = trends_of(run, source)
        if not trends:
            yield f"{source} has too few samples between faults to be judged"
        for trend in trends:
            if not trend.is_flat:
                yield (
                    f"{source}'s {trend.measure} rose from {trend.before:.1f} to {trend.after:.1f}, "
                    f"by more than {trend.allowed:.1f}"
                )


def failures_of(run: Run) -> list[str]:
    failures = list(run.errors)
    for call in run.calls:
        if (outcome := outcome_of(call)) != "right":
            failures.append(
                f"{outcome} answer to {call.session} ({call.kind}, {call.api}) at {call.began_s:.1f} s: "
                f"{call.answer}" + (f", and not {call.reference}" if outcome == "wrong" else "")
            )
    if not any(calls_across(injected, run.calls) for injected in run.faults):
        failures.append("no call was in flight across a fault")
    failures += growth_in(run)
    return failures + [
        f"{name} is {value:g} when idle" for name, value in run.idle_gauges.items() if value != 0
    ]

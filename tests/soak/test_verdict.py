"""The soak's verdict must fail when it should. No cluster runs here."""

import json
import random
from dataclasses import replace

import pytest

from tests.soak.apis import read_stream
from tests.soak.fault_plan import plan_faults
from tests.soak.layout import GATEWAY, NODE_GROUPS, NODES
from tests.soak.records import Answer, Call, Fault, InjectedFault, Run, Sample
from tests.soak.verdict import CLUSTER_SLACK, PROCESS_SLACK, WORK_GAUGES, failures_of
from tools.bench.client import CallFailed, read_events

REFERENCE = Answer("One two", 2, (-0.5, -0.25))
DURATION_S = 1800


@pytest.fixture
def run():
    """A passing run, with a call and a sample of each source every 2 s."""
    times = range(0, DURATION_S, 2)
    measures = dict.fromkeys(NODES, PROCESS_SLACK) | {"cluster": CLUSTER_SLACK}
    return Run(
        duration_s=DURATION_S,
        calls=[Call("chat", "chat", f"client-{at}", at, at + 2, REFERENCE, REFERENCE) for at in times],
        faults=[InjectedFault(Fault("worker-a", "kill", 1), 31, True)],
        samples=[
            Sample(at, source, 0, True, dict.fromkeys(names, 100.0))
            for at in times
            for source, names in measures.items()
        ],
        idle_gauges=dict.fromkeys(WORK_GAUGES, 0),
    )


def add(run, source, measure, amount_at):
    for sample in run.samples:
        if sample.source == source:
            sample.values[measure] += amount_at(sample.at_s)


def test_a_good_run_passes(run):
    run.calls[1] = replace(run.calls[1], answer=Answer("One", None, (-0.5,)))
    run.calls[2] = replace(run.calls[2], api="messages", answer=Answer("One two", 2))
    assert failures_of(run) == []


@pytest.mark.parametrize(
    "answer",
    [
        replace(REFERENCE, text="One too"),
        replace(REFERENCE, text="One"),
        replace(REFERENCE, tokens=3),
        replace(REFERENCE, logprobs=(-0.5, -0.2500001)),
        replace(REFERENCE, logprobs=()),
        Answer("Two", None, (-0.5,)),
        Answer("One", None, (-0.4,)),
    ],
)
def test_one_wrong_answer_fails(run, answer):
    run.calls[5] = replace(run.calls[5], answer=answer)
    (failure,) = failures_of(run)
    assert failure.startswith("wrong answer to client-10 ")


def test_one_lost_answer_fails(run):
    run.calls[5] = replace(run.calls[5], answer="503 no_worker")
    assert failures_of(run) == ["lost answer to client-10 (chat, chat) at 10.0 s: 503 no_worker"]


@pytest.mark.parametrize(
    ("source", "measure", "each_minute"),
    [
        ("gateway", "anonymous_mib", 0.5),
        ("router-a", "anonymous_mib", 0.25),
        ("worker-b", "anonymous_mib", 1.5),
        ("shard-a", "resident_mib", 4),
        ("shard-b", "descriptors", 0.5),
        ("gateway", "shared_mappings", 0.5),
        ("worker-a", "threads", 0.1),
        ("cluster", "sessions", 0.5),
        ("cluster", "running_calls", 0.5),
        ("cluster", "active_flows", 0.5),
    ],
)
def test_a_rising_series_fails(run, source, measure, each_minute):
    add(run, source, measure, lambda at_s: each_minute * at_s / 60)
    (failure,) = failures_of(run)
    assert failure.startswith(f"{source}'s {measure} rose")


def test_warming_up_and_bursts_are_not_growth(run):
    add(run, "worker-a", "anonymous_mib", lambda at_s: min(at_s, 500))
    add(run, "gateway", "descriptors", lambda at_s: 50 * (at_s > 1200 and at_s % 60 < 20))
    assert failures_of(run) == []


def test_a_restart_hides_no_leak(run):
    add(run, "shard-a", "descriptors", lambda at_s: at_s % 1000 / 60)
    run.samples = [replace(sample, incarnation=int(sample.at_s >= 1000)) for sample in run.samples]
    (failure,) = failures_of(run)
    assert failure.startswith("shard-a's descriptors rose")


def test_work_that_is_left_when_idle_fails(run):
    run.idle_gauges["worker_claimed_pages"] = 3
    assert failures_of(run) == ["worker_claimed_pages is 3 when idle"]


def test_a_run_that_shows_nothing_fails(run):
    run.samples = [sample for sample in run.samples if sample.source != "router-b"]
    run.faults = [replace(run.faults[0], at_s=DURATION_S + 9)]
    run.errors = ["shard-a ended by itself"]
    assert failures_of(run) == [
        "shard-a ended by itself",
        "no call was in flight across a fault",
        "router-b has too few samples between faults to be judged",
    ]


STREAMS = {
    "chat": [
        {"choices": [{"delta": {"content": "One"}}]},
        {"choices": [], "usage": {"completion_tokens": 1}},
        "[DONE]",
    ],
    "responses": [
        {"type": "response.output_text.delta", "delta": "One"},
        {"type": "response.completed", "response": {"usage": {"output_tokens": 1}}},
    ],
    "messages": [
        {"type": "content_block_delta", "delta": {"text": "One"}},
        {"type": "message_delta", "delta": {}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ],
}


def stream_of(events):
    text = [f"data: {event if event == '[DONE]' else json.dumps(event)}\n".encode() for event in events]
    return read_events(text, timeout_s=60)


@pytest.mark.parametrize("api", STREAMS)
def test_a_stream_with_an_error_or_no_end_is_no_answer(api):
    *events, end = STREAMS[api]
    assert read_stream(stream_of([*events, end])) == Answer("One", 1)
    with pytest.raises(CallFailed, match="ended early"):
        read_stream(stream_of(events))
    with pytest.raises(CallFailed, match="no_worker"):
        read_stream(stream_of([*events, {"error": {"code": "no_worker"}}, end]))


@pytest.mark.parametrize("count", [14, 30])
@pytest.mark.parametrize("seed", range(5))
def test_the_plan_kills_and_freezes_every_node_and_leaves_each_a_long_uptime(count, seed):
    plan = plan_faults(count, random.Random(seed))
    assert plan == plan_faults(count, random.Random(seed))
    assert len(plan) == count
    for kind in ("kill", "freeze"):
        assert {fault.node for fault in plan if fault.kind == kind} == set(NODES) - {GATEWAY}
    assert any(fault.kind == "brief freeze" for fault in plan)
    for half in (plan[: count // 2], plan[count // 2 :]):
        assert {fault.node for fault in half if fault.kind == "kill"} in map(set, NODE_GROUPS)

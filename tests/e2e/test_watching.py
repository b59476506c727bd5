"""What an operator sees: metrics, the log, the dashboard, the report on traffic and a recorded trace."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.e2e.browser import needs_chromium, page_at
from tests.e2e.cluster import run, succeed

PROMTOOL = Path(__file__).parents[2] / ".deps/promtool/bin/promtool"
DEPLOY = Path(__file__).parents[2] / "tools/deploy"
HOSTILE = '<img src=x onerror="document.title=1">'
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture(scope="module")
def watched(serve, tiny_model, tmp_path_factory):
    """A server that has had two conversations of 12 turns, one of which changes its prefix at every turn."""
    folder = tmp_path_factory.mktemp("watched")
    (folder / "secret").write_text("the secret of this cluster")
    (folder / "tenants.toml").write_text("anonymous = 'all'\n[tenants.all]")
    flags = ["--record-trace", folder / "trace.jsonl", "--cache-dir", folder / "cache", "--price-input", 1]
    with serve(
        tiny_model, "--secret-file", folder / "secret", "--tenants", folder / "tenants.toml", *flags
    ) as server:
        gateway, usages = server.gateway(), []
        for turn in range(12):
            for session, system in [("steady", "Be brief."), (HOSTILE, f"It is 10:{turn:02}:00.")]:
                messages = [{"role": "system", "content": system + " A confidential rule." * 40}]
                messages += [{"role": "user", "content": "Go on. " * 30}] * (turn + 1)
                headers = {"x-reprise-session": session, "traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01"}
                usages.append(gateway.chat(messages, extra_headers=headers).usage)
        admin = ["--url", gateway.url, "--secret-file", folder / "secret"]
        yield SimpleNamespace(server=server, gateway=gateway, usages=usages, folder=folder, admin=admin)


def test_promtool_passes_the_metrics_and_grafanas_queries(watched, tmp_path):
    metrics = watched.gateway.fetch("/metrics")[1]
    assert succeed(PROMTOOL, "check", "metrics", input=metrics) == ""

    panels = json.loads((DEPLOY / "grafana.json").read_text())["panels"]
    queries = [
        target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]
    ]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    succeed(PROMTOOL, "check", "rules", tmp_path / "rules.json")
    absent = set(re.findall(r"reprise_\w+", "".join(queries))) - set(re.findall(r"reprise_\w+", metrics))
    assert absent == {"reprise_scaler_wanted_replicas", "reprise_scaler_replicas"}


def test_each_call_has_one_line_in_the_log_and_no_text(watched):
    log = watched.server.log()
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert [line["prompt_tokens"] for line in lines] == [usage.prompt_tokens for usage in watched.usages]
    assert (
        lines[-1].items()
        >= {"trace_id": TRACE_ID, "session": HOSTILE, "tenant": "all", "miss": "system_changed"}.items()
    )
    assert "confidential" not in log


@needs_chromium
def test_the_dashboard_draws_the_cluster_and_users_names_stay_text(reprise, watched, tmp_path):
    page = page_at(succeed(reprise, "status", "--link", *watched.admin).strip(), tmp_path)
    for drawn in [
        "worker-0",
        "shard-0",
        '<path class="cached" d="M',
        'class="flow"',
        "turn 12: system_changed",
    ]:
        assert drawn in page
    assert page.count('class="turn"') == 24
    assert "&lt;img src=x" in page
    assert "<img" not in re.sub(r'"[^"]*"', "", page)
    assert "<title>Reprise</title>" in page

    stranger = page_at(watched.gateway.url + "/dashboard", tmp_path)
    assert "steady" not in stranger
    assert "reprise status --link" in stranger


def test_status_shows_requests_misses_and_sessions(reprise, watched):
    text = succeed(reprise, "status", *watched.admin)
    assert "requests: 24; failed: 0" in text
    assert "misses: system_changed 11" in text
    assert re.search(r"session <img .* ▁!{11} system_changed", text)


def test_traffic_recommends_settings(reprise, watched):
    shape = json.loads(succeed(reprise, "traffic", "--json", *watched.admin))
    assert (shape["sessions"], shape["chain_calls"]["p50"], shape["fan_out"]["max"]) == (2, 12, 1)
    assert shape["prefix_stability"] == pytest.approx(0.5, abs=0.03)
    assert "prompts that only grow" in succeed(reprise, "traffic", *watched.admin)


def test_a_recorded_trace_has_no_text_and_replays_with_the_same_reuse(reprise, watched):
    trace = watched.folder / "trace.jsonl"
    assert set(re.findall(r"[a-zA-Z_]+", trace.read_text())) == {
        "timestamp",
        "class",
        "interactive",
        "input_length",
        "output_length",
        "block_size",
        "hash_ids",
    }
    flags = ["--trace", trace, "--warm-up", 0, "--speed", 0.01, "--duration", 20_000, "--json"]
    report = json.loads(succeed(reprise, "sim", *flags))
    assert report["calls"] == 24
    assert report["prompt_tokens"] == sum(usage.prompt_tokens for usage in watched.usages)
    cached = sum(usage.prompt_tokens_details.cached_tokens for usage in watched.usages)
    assert report["cached_tokens"] == pytest.approx(cached, rel=0.1)


def test_a_trace_that_cannot_be_written_stops_the_start(reprise, tiny_model, tmp_path):
    result = run(
        reprise, "serve", "--port", 0, "--model", tiny_model, "--record-trace", tmp_path / "no/trace"
    )
    assert "cannot write the trace" in result.stderr


@pytest.mark.parametrize("name", ["front", "worker"])
def test_the_cluster_files_for_kubernetes_are_valid(reprise, watched, tmp_path, name):
    text = (DEPLOY / f"kubernetes/{name}.toml").read_text()
    # Only loopback is named, so that nothing is looked up.
    text = re.sub(
        r'"reprise-[\w.-]+:', '"127.0.0.1:', text.replace("/run/secrets/reprise", str(watched.folder))
    )
    (tmp_path / "c.toml").write_text(text)
    assert "is valid" in succeed(reprise, "check", tmp_path / "c.toml")

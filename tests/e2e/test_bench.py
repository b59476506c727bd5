"""`reprise bench` against a mock and against `reprise serve`, and the sweeps and pages of `sim` too."""

import json
import os
import socket
import subprocess
from xml.etree import ElementTree

import pytest

from tests.e2e.harness import TIMEOUT_S, Process, eventually
from tests.e2e.mock_server import PROBES, MockServer, events

SHORT_RUN = ["--duration", 0.5, "--warm-up", 0, "--longest-pause", 0.05]


@pytest.fixture
def run(reprise):
    def run(*words, status=0, key=""):
        done = subprocess.run(
            [reprise, *map(str, words)],
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
            env=os.environ | {"OPENAI_API_KEY": key},
        )
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def trace(tmp_path):
    """Three calls at fixed times, however slow the machine. The last two share the first one's 512 tokens."""
    calls = [(0, 600, [1, 2]), (10, 700, [1, 3]), (20, 800, [1, 4])]
    path = tmp_path / "chat.jsonl"
    lines = [
        {"timestamp": at, "input_length": size, "output_length": 4, "hash_ids": ids}
        for at, size, ids in calls
    ]
    path.write_text("\n".join(map(json.dumps, lines)))
    return ["--trace", path, "--warm-up", 0, "--duration", TIMEOUT_S]


def page_at(path):
    """Parses a page, and checks that it loads nothing else."""
    root = ElementTree.fromstring(path.read_text())
    for element in root.iter():
        assert element.tag not in {"script", "link", "img"}
        assert not {"src", "href"} & set(element.attrib)
    return root


def test_a_trace_is_sent_as_written_and_reported(run, trace):
    with MockServer() as server:
        done = run(
            "bench", "--url", f"{server.url}/v1/", *trace, "--json", "--workers", 2, "--price", 3600, key="k"
        )
    report = json.loads(done.stdout)
    assert (report["calls"], report["unanswered_calls"], report["simulated"]) == (3, 0, False)
    assert (report["prompt_tokens"], report["ideal_tokens"]) == (2100, 1024)
    assert report["reuse_of_ideal"] == pytest.approx(1, abs=0.02)
    assert (
        report["task_price"]
        == report["task_worker_s"]
        == pytest.approx(2 * report["measured_s"] / 3, rel=1e-3)
    )
    assert list(report["by_class"]) == ["interactive"]
    assert sorted(call["prompt_tokens"] for call in server.calls[PROBES:]) == [600, 700, 800]
    call = server.calls[-1]
    assert (call["headers"]["Authorization"], call["headers"]["x-reprise-class"]) == (
        "Bearer k",
        "interactive",
    )
    standard = {"model", "messages", "user", "max_tokens", "temperature", "stream", "stream_options"}
    assert set(call["body"]) == standard | {"ignore_eos"}


def test_a_second_run_finds_nothing_of_the_first_in_the_cache(run, trace):
    with MockServer() as server:
        reports = [json.loads(run("bench", "--url", server.url, *trace, "--json").stdout) for _ in range(2)]
    assert reports[1]["cached_tokens"] < 1100


def test_workloads_are_scaled_to_the_context_and_split_by_class(run):
    mixed = ["--generate", "fanout", "--generate", "chat", *SHORT_RUN, "--json"]
    with MockServer(model_card={"id": "mock"}) as server:
        assert "give it as --context" in run("bench", "--url", server.url, status=1).stderr
        report = json.loads(run("bench", "--url", server.url, "--context", 500, "--allow-eos", *mixed).stdout)
    assert set(report["by_class"]) == {"agent", "interactive"}
    assert max(call["prompt_tokens"] + call["completion_tokens"] for call in server.calls) <= 500
    assert not any("ignore_eos" in call["body"] for call in server.calls)


def test_a_refused_call_is_retried_after_retry_after_and_its_ttft_includes_the_wait(run, trace):
    answers = {PROBES: (429, {"Retry-After": "2"}, ""), PROBES + 1: (503, {}, "")}
    with MockServer(override=answers.get) as server:
        report = json.loads(run("bench", "--url", server.url, *trace, "--json").stdout)
    assert (report["calls"], report["refusals"], report["unanswered_calls"]) == (3, 2, 0)
    assert report["ttft_mean_s"] >= 1
    assert report["ttft_p99_s"] >= 2


def test_unknown_reuse_and_failures_are_reported_and_html_is_escaped(run, trace, tmp_path):
    hostile = "<script>alert(1)</script>&"
    answers = {PROBES: (500, {}, json.dumps({"error": {"message": hostile}}))}
    with MockServer({"id": hostile, "context_length": 4096}, False, answers.get) as server:
        url = server.url.replace("//", "//me:secret@")
        text = run("bench", "--url", url, *trace, "--html", tmp_path / "run.html").stdout
    page = page_at(tmp_path / "run.html")
    assert len(page.findall(".//svg")) == 3
    for shown in (text, " ".join(page.itertext())):
        assert "reported no cached tokens" in shown
        assert "1 failed with" in shown
        assert hostile in shown
        assert not any(word in shown for word in ("Reuse,", "imulated", "secret"))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, {}, '{"error": {"message": "who?"}}'), 'answered 401: "who?"; check --api-key'),
        ((404, {}, "<html>"), '/v1/chat/completions answered 404: "<html>"'),
        ((200, {}, '{"choices": []}'), "not a stream of server-sent events"),
        ((200, {}, "data: {oops\n\n"), "an event of the stream"),
        ((200, {}, events({"choices": [{"delta": {"content": "a"}}]})), "without the usage"),
        ((200, {}, events({"error": {"message": "on fire"}})), 'ended with the error "on fire"'),
        ((200, {"Content-Length": "99"}, ""), "broke off"),
    ],
)
def test_a_wrong_server_gets_a_clear_error(run, answer, message):
    with MockServer(override=lambda number: answer) as server:
        assert message in run("bench", "--url", server.url, status=1).stderr


def test_bad_flags_and_a_dead_server_get_clear_errors(run, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        for words, message in [
            (["--url", url], f"cannot reach {url}"),
            (["noisy", "--url", url], f"cannot reach {url}"),
            (["--url", url.replace("http", "ftp")], "--url must be like"),
            (["--url", url, "--api-key", "a\r\nb: c"], "the API key has a line break"),
            (["--url", url, "--price", 2], "needs --workers"),
            (["--url", url, "--html", tmp_path / "no/page.html"], "cannot write"),
            (["--seed", 2, "fanout", "--url", url], "--seed comes before `fanout`"),
        ]:
            assert message in run("bench", *words, status=1).stderr


@pytest.mark.parametrize("ending", ["interrupt", "death"])
def test_a_run_that_is_cut_short_still_reports(reprise, ending):
    server = MockServer()
    words = ["--url", server.url, "--duration", 1000, "--warm-up", 0, "--longest-pause", 0.05, "--json"]
    with Process([reprise, "bench", *words], stdout=subprocess.PIPE) as bench:
        with server:
            eventually(lambda: len(server.calls) > PROBES + 8)
            if ending == "interrupt":
                assert bench.interrupt() == 130
        report = json.loads(bench.process.communicate(timeout=TIMEOUT_S)[0])
        if ending == "death":
            assert (bench.process.returncode, "cannot reach" in bench.log()) == (1, True)
    assert report["calls"] > report["unanswered_calls"]
    assert "cut short" in report["notes"][0]


def test_a_sweep_of_a_live_server(run, tmp_path):
    sweep = [
        "--sweep",
        "ttft_p99_s=1000",
        "--sessions",
        1,
        "--most-sessions",
        2,
        "--html",
        tmp_path / "sweep.html",
    ]
    with MockServer() as server:
        found = json.loads(run("bench", "--url", server.url, *SHORT_RUN, *sweep, "--json").stdout)
    assert (found["most_sessions"], found["fewest_missing_sessions"]) == (2, None)
    assert [each["sessions"] for each in found["runs"]] == [1, 2]
    assert len(page_at(tmp_path / "sweep.html").findall(".//polyline")) == 4


def test_a_simulated_sweep_sets_policies_side_by_side(run, tmp_path):
    small = ["sim", "--generate", "chat", "--workers", 1, "--duration", 20, "--longest-pause", 1, "--json"]
    sweep = [
        "--policy",
        "reprise,sglang",
        "--sweep",
        "token_gap_p50_s=0.016",
        "--sessions",
        2,
        "--most-sessions",
        32,
    ]
    found = [
        json.loads(line) for line in run(*small, *sweep, "--html", tmp_path / "a.html").stdout.splitlines()
    ]
    assert [each["policy"] for each in found] == ["reprise", "sglang"]
    for each in found:
        assert each["fewest_missing_sessions"] == each["most_sessions"] + 1
        best = next(trial for trial in each["runs"] if trial["sessions"] == each["most_sessions"])
        alone = json.loads(run(*small, "--policy", each["policy"], "--sessions", best["sessions"]).stdout)
        assert alone["token_gap_p50_s"] == best["token_gap_p50_s"] <= 0.016
    plots = page_at(tmp_path / "a.html").findall(".//svg")
    assert plots
    for plot in plots:
        assert plot.findtext("title").endswith(", simulated")
        assert len(plot.findall("polyline")) == 2


@pytest.mark.parametrize(
    ("words", "lengths", "calls", "prompt_tokens", "computed_tokens"),
    [(["agents", "--turns", 3], {1705, 1773, 1841}, 24, 42552, 4193), (["fanout"], {1535}, 8, 12280, 1745)],
)
def test_the_fixed_workloads_keep_the_published_counts(
    run, words, lengths, calls, prompt_tokens, computed_tokens
):
    """These are what the script behind docs/reference/benchmarks.md counts against the same mock."""
    with MockServer() as server:
        found = json.loads(run("bench", *words, "--url", server.url).stdout)
    assert not any("x-reprise-class" in call["headers"] for call in server.calls)
    assert {(call["prompt_tokens"], call["completion_tokens"]) for call in server.calls} == {
        (length, 8) for length in lengths
    }
    assert list(found) == ["calls", "prompt_tokens", "computed_tokens", "ttft_p50_s", "ttft_p90_s", "wall_s"]
    assert (found["calls"], found["prompt_tokens"]) == (calls, prompt_tokens)
    # Its words are others, and two callers may start with the same one.
    assert found["computed_tokens"] == pytest.approx(computed_tokens, abs=3)


def test_a_tool_loop_takes_its_sizes_and_its_class_from_flags(run):
    sizes = ["--agents", 1, "--turns", 2, "--words", 100, "--append-words", 500, "--reply-tokens", 20]
    with MockServer() as server:
        run("bench", "agents", "--url", server.url, *sizes, "--name-class")
    sent = [
        (call["prompt_tokens"], call["completion_tokens"], call["headers"]["x-reprise-class"])
        for call in server.calls
    ]
    assert sent == [(305, 20, "agent"), (825, 20, "agent")]


def test_a_flood_retries_when_refused_and_the_slowdown_is_the_ratio_of_ttfts(run):
    with MockServer(override={1: (429, {}, "")}.get, delay_s=lambda number: 0.5 if number else 0.1) as server:
        noisy = json.loads(run("bench", "noisy", "--url", server.url, "--agents", 2, "--probes", 1).stdout)
    assert noisy["flood_refusals"] == 1
    alone_s, crowded_s = noisy["alone_ttft_p50_s"], noisy["crowded_ttft_p90_s"]
    assert alone_s >= 0.1
    assert crowded_s >= 0.5
    assert noisy["slowdown"] == pytest.approx(crowded_s / alone_s, abs=0.1)
    assert [call["prompt_tokens"] for call in server.calls if call["body"]["user"] == "person"] == [45, 45]
    assert {(call["prompt_tokens"], call["completion_tokens"]) for call in server.calls} == {
        (45, 8),
        (1505, 8),
    }


def test_against_our_own_server(run, tiny, trace):
    report = json.loads(run("bench", "--url", tiny.url, *trace, "--json").stdout)
    assert (report["calls"], report["unanswered_calls"], report["notes"]) == (3, 0, [])
    assert report["prompt_tokens"] == 2100
    assert report["reuse_of_ideal"] == pytest.approx(1, abs=0.05)


def test_a_measured_fleet_can_be_simulated(run, tiny, tmp_path):
    probe = ["bench", "fleet", "--depth", 256, "--batch", 2, "--context", 2048]
    fleet = run(*probe, "--url", tiny.url, "--workers", 3).stdout
    assert f"\nkv_tokens = {tiny.metric('reprise_worker_pages') * 16:.0f}\n" in fleet
    assert "step_tokens = 2048  # a guess" in fleet
    assert "\ngateway_ms = " in fleet
    (tmp_path / "fleet.toml").write_text(fleet)
    assert (
        "on 3 workers" in run("sim", "--fleet", tmp_path / "fleet.toml", "--sessions", 2, *SHORT_RUN).stdout
    )
    with MockServer() as server:
        assert "give --kv-tokens" in run(*probe, "--url", server.url, status=1).stderr
        assert "two blocks of 16" in run(*probe, "--url", server.url, "--kv-tokens", 2, status=1).stderr

"""`reprise sim faults`: the promises hold, the seeds reach every path, and the checkers can fail."""

import json
import subprocess

import pytest

TIMEOUT_S = 600


@pytest.fixture(scope="module")
def faults(reprise):
    def run(*flags):
        command = [reprise, "sim", "faults", *map(str, flags)]
        return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)

    return run


def test_200_seeds_keep_every_promise_and_meet_every_fault_and_recovery(faults):
    result = faults("--json")
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert report["failed_seeds"] == [], "\n".join(report["timeline"])
    assert (result.returncode, report["seeds"]) == (0, 200)
    assert [name for name, count in (report["faults"] | report["recoveries"]).items() if count == 0] == []


@pytest.mark.parametrize(
    ("bug", "promise"),
    [
        ("lost_end", "ends_once"),
        ("repeated_end", "ends_once"),
        ("repeated_token", "same_output"),
        ("wrong_page", "same_output"),
        ("refused_resume", "no_needless_error"),
        ("stuck_copy", "no_block_leak"),
        ("kept_bulk", "no_block_leak"),
        ("lost_cancel", "no_job_leak"),
        ("lost_report", "no_job_leak"),
        ("hidden_eviction", "index_converges"),
        ("no_beat", "index_converges"),
        ("mute_relink", "service_resumes"),
        ("throwing_policy", "no_actor_fails"),
    ],
)
def test_a_planted_bug_is_caught(faults, bug, promise):
    for first in range(1, 200, 4):
        result = faults("--plant", bug, "--seed", first, "--seeds", 4, "--json")
        if json.loads(result.stdout)["broken"][promise] > 0:
            assert result.returncode == 1
            return
    pytest.fail(f"no seed broke {promise}")


def test_a_failure_tells_how_to_replay_it_and_the_replay_is_the_same(faults):
    def timeline(report):
        return [line for line in report.splitlines() if " s  " in line]

    failure = faults("--plant", "wrong_page", "--seeds", 10).stdout
    replay = faults(*failure.rpartition("reprise sim faults")[2].split())
    assert replay.returncode == 1
    assert "BROKEN same_output" in replay.stdout
    assert timeline(replay.stdout) == timeline(failure) != []


@pytest.mark.parametrize("flags", [("--seeds", 0), ("--seed", -1), ("--seeds", "many"), ("--plant", "weeds")])
def test_a_bad_option_is_named(faults, flags):
    result = faults(*flags)
    assert result.returncode > 1
    assert flags[0] in result.stderr


def test_an_option_of_sim_is_not_silently_ignored(reprise):
    command = [reprise, "sim", "--seed", "3", "faults"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert result.returncode == 1
    assert "--seed comes before `faults`" in result.stderr

"""tools/gpu as on a GPU's machine: from the unpacked archive, with only PyTorch beside it."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.e2e.harness import eventually

ROOT = Path(__file__).parents[2]
TORCH = ROOT / ".deps/torch/bin"
STAGES = ["kernels", "answers", "traffic", "transfers", "speed"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory, driver):
    if not driver("cuda_gpu_test").exists():
        pytest.skip("this build is without CUDA")
    file = tmp_path_factory.mktemp("archive") / "reprise-gpu.tar.gz"
    subprocess.run([ROOT / "tools/gpu", "--pack", file], check=True)
    return file


@pytest.fixture
def home(archive, tmp_path):
    subprocess.run(["tar", "xf", archive, "-C", tmp_path], check=True)
    return tmp_path / "reprise-gpu"


def run_gpu(home, *options):
    """Its status, and each check's verdict and figures by stage and name."""
    logs, scratch = home.parent / "logs", home.parent / "scratch"
    scratch.mkdir(exist_ok=True)
    bare = {
        "PATH": f"{home.parent}:{TORCH}:/usr/bin:/bin",
        "TMPDIR": str(scratch),
        "CUDA_VISIBLE_DEVICES": "",
    }
    command = [home / "tools/gpu", "--logs", logs, *options]
    result = subprocess.run(command, env=bare, cwd=home.parent, stdout=subprocess.PIPE, text=True)
    print(result.stdout, *(log.read_text() for log in logs.glob("*.log")))  # Shown if the test has failed.
    report = (logs / "report.md").read_text()
    assert result.stdout.endswith(report)
    assert not list(scratch.glob("reprise-gpu-*"))
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.splitlines()[4:]]
    return result.returncode, {(stage, check): (verdict, figures) for stage, check, verdict, figures in rows}


def checks_with(verdict, rows):
    return [check for check, (own, _) in rows.items() if own == verdict]


def write_script(path, text):
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_the_archive_is_small_and_needs_only_glibc(archive, home):
    assert archive.stat().st_size <= 45 << 20
    programs = [*(home / "bin").iterdir(), *(home / "emulated").iterdir()]
    libraries = re.findall(r"(\S+) => (\S+)", subprocess.check_output(["ldd", *programs], text=True, env={}))
    outside = {name.split(".")[0] for name, path in libraries if not path.startswith(str(home))}
    assert "libc" in outside
    assert outside <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}


def test_the_rehearsal_passes_and_claims_nothing_of_a_gpu(home):
    status, rows = run_gpu(home, "--rehearse")
    assert checks_with("FAILED", rows) == []
    assert status == 0
    assert list(dict.fromkeys(stage for stage, _ in checks_with("rehearsed", rows))) == STAGES
    assert {verdict for verdict, _ in rows.values()} == {"rehearsed", "skipped"}
    assert {check for _, check in checks_with("skipped", rows)} == {
        "under memcheck",
        "under racecheck",
        "under synccheck",
    }
    assert {log.stem for log in (home.parent / "logs").glob("*.log")} == set(STAGES)


def test_without_a_gpu_every_stage_fails_and_nothing_passes(home):
    write_script(home.parent / "compute-sanitizer", 'shift 8; exec "$@"')
    status, rows = run_gpu(home)
    assert status == 1
    assert {verdict for verdict, _ in rows.values()} == {"FAILED"}
    assert list(dict.fromkeys(stage for stage, _ in rows)) == STAGES
    for check in [
        ("kernels", "the self-check"),
        ("kernels", "under racecheck"),
        ("transfers", "the connector's copier"),
    ]:
        assert "status 77: Skipped: " in rows[check][1]


def test_a_server_that_computes_something_else_fails(home):
    """This one is given a copy of the checkpoint with another base of rope."""
    server, wrong = home / "bin/reprise", home.parent / "wrong"
    server.rename(home / "bin/real")
    write_script(
        server,
        f"""cp -r "$5" {wrong} && sed -i 's/"rope_theta": 5/"rope_theta": 4/' {wrong}/config.json
        exec {home}/bin/real serve --device cpu --model {wrong} --port "$7" """,
    )
    status, rows = run_gpu(home, "--rehearse", "--stage", "answers")
    assert json.loads((wrong / "config.json").read_text())["rope_theta"] == 400_000
    assert status == 1
    assert {stage for stage, _ in rows} == {"answers"}
    assert ("answers", "answers after 1,000 tokens") in checks_with("FAILED", rows)


def test_the_answers_before_a_server_fails_are_still_compared(home):
    (home / "bin/reprise").rename(home / "bin/real")
    write_script(home / "bin/reprise", f'exec {home}/bin/real "$@" --kv-tokens 512')
    status, rows = run_gpu(home, "--rehearse", "--stage", "answers")
    assert status == 1
    assert checks_with("FAILED", rows) == [("answers", "serving")]
    assert ("answers", "answers after 300 tokens") in checks_with("rehearsed", rows)


def test_a_stage_that_hangs_is_ended_with_its_programs_and_the_next_runs(home):
    lock = home.parent / "lock"
    write_script(home / "emulated/cuda_test", f"exec flock --shared {lock} sleep 600")
    write_script(home / "emulated/gpu_speed", "echo no luck; exit 3")
    status, rows = run_gpu(home, "--rehearse", "--stage", "speed", "--stage", "kernels", "--time-limit", "60")
    assert status == 1
    assert rows["kernels", "the rest of the stage"] == ("FAILED", "out of time after 10 s")
    assert rows["speed", "the benchmark"] == ("FAILED", "gpu_speed ended with status 3: no luck")
    assert lock.exists()
    subprocess.run(["flock", "--timeout", "60", lock, "true"], check=True)


def test_a_hangup_ends_its_programs_and_leaves_the_table(home):
    lock, logs = home.parent / "lock", home.parent / "logs"
    write_script(home / "emulated/cuda_test", f"exec flock --shared {lock} sleep 600")
    command = [
        "env",
        "--default-signal",
        home / "tools/gpu",
        "--rehearse",
        "--stage",
        "kernels",
        "--logs",
        logs,
    ]
    with subprocess.Popen(command, env={"PATH": f"{TORCH}:/usr/bin:/bin"}) as run:
        eventually(lock.exists)
        run.send_signal(signal.SIGHUP)
    assert run.returncode == 1
    assert re.search(r"FAILED +\| interrupted", (logs / "report.md").read_text())
    subprocess.run(["flock", "--timeout", "60", lock, "true"], check=True)


def test_a_checkout_unpacks_its_archive_or_says_that_it_has_none(archive, tmp_path):
    checkout = tmp_path / "a checkout"
    (checkout / "tools").mkdir(parents=True)
    script = shutil.copy(ROOT / "tools/gpu", checkout / "tools")
    refusal = subprocess.run([script], capture_output=True, text=True)
    assert refusal.returncode == 1
    assert "make it with tools/gpu --pack" in refusal.stderr

    os.symlink(archive, checkout / archive.name)
    status, rows = run_gpu(checkout, "--rehearse", "--stage", "transfers")
    assert (status, rows["transfers", "from a shard"][0]) == (0, "rehearsed")

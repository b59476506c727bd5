"""Starting `reprise serve`, reaching it and stopping it."""

import http.server
import json
import os
import shutil
import signal
import subprocess
import threading

import openai
import pytest

from tests.e2e.cluster import free_ports, run
from tests.e2e.harness import TIMEOUT_S, Process


def startup_error(reprise, *flags, port=0):
    command = [reprise, "serve", "--port", str(port), *flags]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, env=offline)
    assert result.returncode > 0
    return result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly_and_a_stream_that_outlasts_the_drain_gets_an_error(
    serve, tiny_model, number
):
    with serve(tiny_model, "--drain-s", 1) as server:
        stream = server.gateway().chat(
            "a secret", max_tokens=30_000, stream=True, extra_body={"ignore_eos": True}
        )
        next(stream)
        assert server.interrupt(number) == 0
        with pytest.raises(openai.APIError, match="stopping"):
            list(stream)
        assert "secret" not in server.log()
        assert "restarting" not in server.log()
        assert ("has not drained within 1 s" in server.log()) == (number == signal.SIGTERM)


def test_status_reaches_loopback_past_a_proxy(reprise, tiny):
    proxy = {"http_proxy": f"http://127.0.0.1:{free_ports(1)[0]}", "no_proxy": "", "NO_PROXY": ""}
    assert "local/worker-0" in run(reprise, "status", "--url", tiny.url, env=os.environ | proxy).stdout


def test_status_says_when_another_server_has_answered(reprise):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        error = run(reprise, "status", "--url", f"http://127.0.0.1:{server.server_port}").stderr
    assert "HTTP 501, and not from a gateway" in error


def test_the_model_needs_no_flag(reprise, tiny_model):
    with Process([reprise, "serve", tiny_model, "--port", 0]) as server:
        assert [model.id for model in server.gateway().client.models.list()] == [str(tiny_model)]


def test_a_port_in_use(reprise, tiny, tiny_model):
    assert f"port {tiny.port}: Address already in use" in startup_error(
        reprise, "--model", tiny_model, port=tiny.port
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--workers", "0"], "--workers"),
        (["--threads", "many"], "--threads"),
        (["--kv-tokens", "1"], "--kv-tokens"),
        (["--kv-bits", "4"], "--kv-bits"),
        (["--device", "cuda:-1"], "--device"),
        (["--device", "cuda:0"], "cannot use cuda:0: "),
        (["--wrokers", "2"], "--wrokers"),
        (["--model", "./no/such/folder"], "no/such/folder"),
        (["--model", "nobody/nothing"], "HF_HUB_OFFLINE"),
    ],
)
def test_a_wrong_flag(reprise, flags, words):
    assert words in startup_error(reprise, *flags)


def as_mamba(content):
    return json.dumps(json.loads(content) | {"model_type": "mamba", "architectures": ["Mamba"]}).encode()


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("model.safetensors", lambda content: content[:-100], "model.safetensors"),
        ("config.json", lambda content: content[:-1], "config.json: not valid JSON"),
        ("config.json", as_mamba, "mamba"),
        ("tokenizer.json", lambda content: content.replace(b'"BPE"', b'"Unigram"'), "Unigram"),
        ("chat_template.jinja", lambda content: b"{% include 'other' %}", "include"),
        ("tokenizer_config.json", lambda content: b"", "tokenizer_config.json"),
    ],
)
def test_a_damaged_or_unsupported_model(reprise, tiny_model, tmp_path, name, damage, words):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    assert words in startup_error(reprise, "--model", folder)

"""API keys, proxies and reloads, on the real binary."""

import hashlib
import json
import select
import time
from contextlib import ExitStack, contextmanager

import openai
import pytest

from tests.e2e.cluster import ROUTER, WORKER, ClusterFile, free_ports, gateway_at, node_section, run, succeed
from tests.e2e.harness import CAPPED, TIMEOUT_S, Gateway, Process, eventually
from tests.e2e.test_http import BODY, POST, answer_to, connect, post

TENANTS = f"""\
trusted_proxies = ["127.0.0.2"]

[tenants.acme]
keys = ["sk-acme"]

[tenants.globex]
keys = ["sha256:{hashlib.sha256(b"sk-globex").hexdigest()}"]
"""
LOCAL = node_section("a", "127.0.0.1:7401", ROUTER)


def with_headers(request, *headers):
    return POST + "".join(f"{header}\r\n" for header in headers).encode() + request.removeprefix(POST)


def admits(gateway, key):
    status, _ = answer_to(gateway, with_headers(post(BODY), f"x-api-key: {key}"))
    assert status in {200, 401}
    return status == 200


@pytest.fixture(scope="module")
def keyed(serve, tiny_model, tmp_path_factory):
    file = tmp_path_factory.mktemp("tenants") / "tenants.toml"
    file.write_text(TENANTS)
    with serve(tiny_model, "--threads", 1, "--tenants", file, through=CAPPED) as server:
        yield server.gateway()


def test_keys_name_tenants_whose_caches_are_separate(keyed):
    def cached_for(key):
        reply = keyed.client.with_options(api_key=key).completions.create(model="any", prompt=[7] * 33)
        return reply.usage.prompt_tokens_details.cached_tokens

    assert [cached_for(key) for key in ("sk-acme", "sk-globex", "sk-acme")] == [0, 0, 32]
    with pytest.raises(openai.AuthenticationError) as refusal:
        cached_for("sk-stranger")
    assert refusal.value.code == "invalid_api_key"
    assert refusal.value.response.headers["WWW-Authenticate"] == "Bearer"


def test_which_routes_need_a_key_on_loopback(keyed):
    statuses = {"/health": 200, "/metrics": 200, "/admin/status": 200, "/v1/models": 401}
    assert {path: keyed.fetch(path)[0] for path in statuses} == statuses


@pytest.mark.parametrize("headers", [[], ["Expect: 100-continue"]])
def test_a_caller_without_a_key_is_refused_before_it_sends_its_body(keyed, headers):
    with connect(keyed) as link:
        link.sendall(with_headers(POST + b"Content-Length: 1000000\r\n\r\n", *headers))
        assert link.recv(100).startswith(b"HTTP/1.1 401")


@pytest.mark.parametrize(
    ("source", "names", "status"),
    [
        ("127.0.0.2", ["acme"], 200),
        ("127.0.0.1", ["acme"], 403),
        ("127.0.0.2", ["stranger"], 403),
        ("127.0.0.2", ["acme", "globex"], 403),  # The proxy added its own to its client's.
        ("127.0.0.2", [], 401),
    ],
)
def test_only_a_trusted_proxy_names_a_tenant(keyed, source, names, status):
    with connect(keyed, source) as link:
        link.sendall(with_headers(post(BODY), *(f"x-reprise-tenant: {name}" for name in names)))
        assert link.recv(100).startswith(b"HTTP/1.1 %d" % status)


def large_request_passes(gateway, key):
    return answer_to(gateway, with_headers(post(BODY + b" " * (8 << 20)), f"x-api-key: {key}"))[0] == 200


@contextmanager
def stalled_uploads(gateway, key):
    """Three unfinished uploads, of which a tenant has room for two."""
    with ExitStack() as stack:
        links = [stack.enter_context(connect(gateway)) for _ in range(3)]
        for link in links:
            link.sendall(with_headers(post(b" " * (20 << 20)), f"x-api-key: {key}")[:-1])
        (refused, *_), _, _ = select.select(links, [], [], TIMEOUT_S)
        assert refused.recv(100).startswith(b"HTTP/1.1 429")
        yield


def test_stalled_uploads_lock_out_only_their_tenant_and_the_openai_client_waits_as_told(keyed):
    events = []
    with ExitStack() as stall:
        stall.enter_context(stalled_uploads(keyed, "sk-acme"))
        assert large_request_passes(keyed, "sk-globex")

        def on_response(response):
            if response.status_code == 429:
                assert (response.headers["retry-after"], response.headers["retry-after-ms"]) == ("1", "1000")
                stall.close()
                eventually(lambda: large_request_passes(keyed, "sk-acme"))
            events.append((response.status_code, time.monotonic()))

        http = openai.DefaultHttpxClient(event_hooks={"response": [on_response]})
        with keyed.client.with_options(api_key="sk-acme", max_retries=1, http_client=http) as client:
            client.completions.create(model="any", prompt="Once", extra_body={"padding": " " * (8 << 20)})

    (refusal, refused_at), (success, answered_at) = events
    assert (refusal, success) == (429, 200)
    assert answered_at - refused_at >= 1  # Left to itself, the client waits half a second at most.


def test_files_reload_however_they_are_changed(reprise, serve, tiny_model, tmp_path):
    def publish(version, key):
        """As Kubernetes updates a mounted ConfigMap or Secret."""
        (tmp_path / version).mkdir()
        (tmp_path / version / "keys").write_text(f"{key}\n")
        (tmp_path / "..data_tmp").symlink_to(version)
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    publish("..1", "sk-first")
    (tmp_path / "keys").symlink_to("..data/keys")
    file = tmp_path / "tenants.toml"
    file.write_text('[tenants.acme]\nkey_file = "keys"\n')
    with serve(tiny_model, "--threads", 1, "--tenants", file) as server:
        gateway = server.gateway()
        assert admits(gateway, "sk-first")

        publish("..2", "sk-second")
        eventually(lambda: admits(gateway, "sk-second"))
        assert not admits(gateway, "sk-first")

        file.write_text('[tenants.acme]\nkeys = ["sk-thi')
        server.await_log(r"not reloaded whole: \S+tenants.toml:2: not valid TOML")
        assert gateway.metric("reprise_tenants_reload_failed") == 1
        assert "not valid TOML" in succeed(reprise, "status", "--url", gateway.url)
        file.unlink()
        server.await_log("not reloaded whole: cannot read")
        assert not any(admits(gateway, key) for key in ("sk-second", "sk-thi", ""))

        (tmp_path / "new").write_text('[tenants.acme]\nkeys = ["sk-third"]\n')
        (tmp_path / "new").rename(file)
        eventually(lambda: admits(gateway, "sk-third"))
        assert gateway.metric("reprise_tenants_reload_failed") == 0
        assert "sk-" not in server.log()


def one_node(model):
    listen, http = free_ports(2)
    actors = gateway_at(f"127.0.0.1:{http}"), ROUTER, WORKER
    text = f"model = {json.dumps(str(model))}\n" + node_section("a", f"127.0.0.1:{listen}", *actors)
    return text, Gateway(f"http://127.0.0.1:{http}")


def test_a_node_that_up_started_reloads_the_cluster_file_and_never_drops_auth(reprise, tiny_model, tmp_path):
    text, gateway = one_node(tiny_model)
    path = tmp_path / "c.toml"
    with ClusterFile([reprise], path, text + '[tenants.acme]\nkeys = ["sk-old"]\n'):
        gateway.await_health()
        assert admits(gateway, "sk-old")
        path.write_text(path.read_text().replace("sk-old", "sk-new"))
        eventually(lambda: admits(gateway, "sk-new"))
        assert not admits(gateway, "sk-old")

        path.write_text(text)
        (log,) = (tmp_path / "logs").glob("*")
        eventually(lambda: "would let everyone in" in log.read_text())
        assert not any(admits(gateway, key) for key in ("sk-old", "sk-new", ""))


def test_a_node_that_lacks_the_cluster_file_reloads_its_key_files(reprise, tiny_model, tmp_path):
    """The node gets its configuration on standard input, as `up` sends it over ssh."""
    text, gateway = one_node(tiny_model)
    (tmp_path / "keys").write_text("sk-old\n")
    stdin_file = tmp_path / "stdin_file"
    stdin_file.write_text(f'{tmp_path}/absent.toml\0{text}[tenants.acme]\nkey_file = "keys"\n\0')
    with stdin_file.open() as stdin, Process([reprise, "node", "-", "a"], stdin=stdin) as node:
        node.await_log("absent.toml is not on this machine")
        gateway.await_health()
        assert admits(gateway, "sk-old")
        (tmp_path / "keys").write_text("sk-new\n")
        eventually(lambda: admits(gateway, "sk-new"))


@pytest.mark.parametrize(
    ("cluster", "tenants", "words"),
    [
        (f'tenants_file = "t.toml"\n{LOCAL}', TENANTS, "Tenants: 2; keys: 2"),
        (f'tenants_file = "t.toml"\n{LOCAL}', TENANTS + "wieght = 2", 't.toml:8: "wieght" is not a key here'),
        (f'tenants_file = "absent"\n{LOCAL}', "", 'c.toml:1: "tenants_file" is unusable'),
        (f'tenants_file = "t.toml"\n{LOCAL}[tenants.a]', TENANTS, "belongs in the tenants_file of line 1"),
        (f'{LOCAL}tenants_file = "t.toml"', TENANTS, "move it above"),
        (
            f'{LOCAL}[tenants.a]\nkeys = ["sk-1"]\nkey_file = "t.toml"',
            "sk-1",
            'c.toml:7: "key_file" has a duplicate',
        ),
        (f'{LOCAL}[tenants.a]\nkeys = ["sk-1', "", "c.toml:6: not valid TOML"),
        (f"{LOCAL}[tenant.a]", "", 'did you mean "tenants"?'),
    ],
    ids=lambda value: "" if "\n" in value else None,
)
def test_check(reprise, tmp_path, cluster, tenants, words):
    (tmp_path / "c.toml").write_text(cluster)
    (tmp_path / "t.toml").write_text(tenants)
    result = run(reprise, "check", "c.toml", cwd=tmp_path)
    assert result.returncode == (0 if words.startswith("Tenants") else 1)
    assert words in result.stdout + result.stderr
    assert "sk-" not in result.stdout + result.stderr


def test_serve_refuses_a_tenants_file_that_would_leave_it_open(reprise, tiny_model, tmp_path):
    (tmp_path / "empty.toml").touch()
    for file in ("", tmp_path / "absent.toml", tmp_path / "empty.toml"):
        result = run(reprise, "serve", "--port", 0, "--model", tiny_model, "--tenants", file)
        assert result.returncode != 0
        assert "serving on" not in result.stderr

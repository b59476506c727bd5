"""Who gets in under default settings: other users of the machine, web pages, and callers with no key."""

import functools
import http.server
import json
import os
import socket
import stat
import threading
import urllib.error
import urllib.request

import pytest

from tests.e2e.browser import needs_chromium, page_at
from tests.e2e.cluster import ROUTER, ClusterFile, free_ports, gateway_at, node_section, run, succeed
from tests.e2e.harness import TIMEOUT_S, Gateway, Process, eventually
from tests.e2e.mock_engine import Engines

CHAT = json.dumps({"messages": [{"role": "user", "content": "Hello"}], "user": "ada"}).encode()
FOREIGN = "https://other.example"


@pytest.fixture(scope="module")
def engine():
    with Engines() as engines:
        yield engines.start()


@pytest.fixture
def front(reprise, engine):
    return lambda *flags: Process([reprise, "serve", "--port", 0, "--upstream", engine.url, *flags])


def answer(gateway, path="/v1/chat/completions", body=CHAT, method=None, **headers):
    request = urllib.request.Request(gateway.url + path, body, headers, method=method)
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_S) as response:
            return response
    except urllib.error.HTTPError as error:
        return error


def as_user(reprise, home):
    home.mkdir(exist_ok=True)
    return ["env", f"HOME={home}", reprise]


def cluster_text(engine, listen, http, gateway=None):
    upstream = f'{{ type = "worker", upstream = ["{engine.url}"] }}'
    return node_section(
        "front", f"127.0.0.1:{listen}", gateway or gateway_at(f"127.0.0.1:{http}"), ROUTER, upstream
    )


def test_a_cluster_without_a_secret_file_admits_only_its_user(reprise, engine, tmp_path):
    listen, http, other = free_ports(3)
    owner, other_user = (as_user(reprise, tmp_path / name) for name in ("owner", "other_user"))
    joining = tmp_path / "joining.toml"
    joining.write_text(node_section("guest", f"127.0.0.1:{other}", ROUTER))
    with ClusterFile(owner, tmp_path / "c.toml", cluster_text(engine, listen, http)) as cluster:
        secret = tmp_path / "owner/.local/state/reprise/secret"
        assert [stat.S_IMODE(path.stat().st_mode) for path in (secret, secret.parent)] == [0o600, 0o700]

        for command in (["down", cluster.path], ["drain", "front", "--url", f"http://127.0.0.1:{http}"]):
            refusal = run(*other_user, *command)
            assert refusal.returncode != 0
            assert "secret" in refusal.stdout + refusal.stderr
        join = ["node", joining, "guest", "--join", f"127.0.0.1:{listen}"]
        with Process([*other_user, *join]) as guest:
            guest.await_log("secret")
            assert list(cluster.nodes()) == ["front"]
        with Process([*owner, *join]):
            cluster.await_mesh(2)
        assert answer(Gateway(f"http://127.0.0.1:{http}")).status == 200
    assert cluster.stopped.returncode == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to listen as another user")
@pytest.mark.parametrize(("user", "gets_key"), [(0, True), (65534, False)])
def test_the_admin_key_goes_to_no_other_users_port(reprise, user, gets_key):
    os.seteuid(user)
    try:
        listener = socket.create_server(("127.0.0.1", 0))
    finally:
        os.seteuid(0)
    listener.settimeout(TIMEOUT_S)
    with listener, Process([reprise, "status", "--url", f"http://127.0.0.1:{listener.getsockname()[1]}"]):
        link, _ = listener.accept()
        with link:
            assert (b"Bearer" in link.recv(4096)) == gets_key


def test_a_secret_that_others_could_read_is_not_used(reprise, tmp_path):
    secret = tmp_path / "home/.local/state/reprise/secret"
    secret.parent.mkdir(parents=True, mode=0o700)
    secret.write_text("s" * 32)
    secret.chmod(0o644)
    (tmp_path / "c.toml").write_text(node_section("a", f"127.0.0.1:{free_ports(1)[0]}", ROUTER))
    refusal = run(*as_user(reprise, tmp_path / "home"), "node", tmp_path / "c.toml", "a")
    assert refusal.returncode != 0
    assert f"other users may have read the secret {secret}" in refusal.stderr


@pytest.mark.parametrize(
    ("flags", "headers", "status"),
    [
        ([], {"Origin": FOREIGN, "Content-Type": "text/plain"}, 403),
        ([], {"Origin": "null"}, 403),
        ([], {"Origin": "http://localhost:3000"}, 403),
        ([], {"Host": "other.example"}, 403),
        ([], {"Host": "other.example", "Origin": "http://other.example"}, 403),
        ([], {"Host": "other.example", "Authorization": "Bearer anything"}, 403),
        ([], {"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        (["--allow-host", "Other.example"], {"Host": "other.example:8080"}, 200),
        (["--allow-host", "other.example"], {"Origin": FOREIGN}, 403),
        (["--allow-origin", FOREIGN + ":443/"], {"Origin": FOREIGN}, 200),
        (["--allow-origin", FOREIGN], {"Origin": FOREIGN + ".org"}, 403),
        (["--api-key", "sk-one"], {"Host": "other.example", "Origin": FOREIGN, "X-Api-Key": "sk-one"}, 200),
        (["--api-key", "sk-one"], {"Authorization": "Bearer sk-two"}, 401),
        (["--api-key", "sk-one"], {}, 401),
    ],
)
def test_a_foreign_site_needs_a_key_or_an_allow_flag(front, flags, headers, status):
    with front(*flags) as server:
        gateway = server.gateway()
        assert answer(gateway, **headers).status == status
        if status == 403:
            for path in ("/admin/status", "/reprise/tasks", "/metrics", "/dashboard", "/v1/models"):
                assert answer(gateway, path, None, **headers).status == 403


@pytest.mark.parametrize("headers", [{"Host": "llm.example"}, {"X-Forwarded-For": "192.0.2.1"}])
def test_a_proxy_does_not_open_what_loopback_shows(front, headers):
    with front("--allow-host", "llm.example") as server:
        gateway = server.gateway()
        assert answer(gateway, **headers).status == 200
        for path in ("/admin/status", "/reprise/tasks"):
            assert [answer(gateway, path, None, **each).status for each in ({}, headers)] == [200, 403]


def test_a_cluster_file_allows_sites_too(reprise, engine, tmp_path):
    listen, http = free_ports(2)
    table = f"""{{ type = "gateway", http = "127.0.0.1:{http}", allow_host = ["llm.example"], \
allow_origin = "{FOREIGN}" }}"""
    with ClusterFile([reprise], tmp_path / "c.toml", cluster_text(engine, listen, http, table)):
        gateway = Gateway(f"http://127.0.0.1:{http}")
        gateway.await_health()
        admitted = answer(gateway, Host="llm.example", Origin=FOREIGN)
        assert (admitted.status, admitted.headers["Access-Control-Allow-Origin"]) == (200, FOREIGN)
        assert answer(gateway, Host="other.example").status == 403


PAGE = """<body><script>
const tell = async (reply) =>
  `${reply.status} ${reply.headers.has("X-Request-Id")} ${(await reply.text()).includes("[DONE]")}`;
const call = (path, options) =>
  fetch("%s" + path, { method: "POST", body: '%s', ...options }).then(tell, () => "blocked");
Promise.all([
  call("/v1/chat/completions", { headers: { "Content-Type": "application/json", "X-Api-Key": "none" } }),
  call("/v1/chat/completions", { headers: { "Content-Type": "text/plain" } }),
  call("/v1/nothing"),
]).then((outcomes) => { document.body.textContent = outcomes.join(", "); });
</script>"""


@needs_chromium
@pytest.mark.parametrize(
    ("is_allowed", "outcomes", "calls"),
    [(True, "200 true true, 200 true true, 404 false false", 2), (False, "blocked, blocked, blocked", 0)],
)
def test_a_page_of_another_origin_calls_only_if_allowed(front, tmp_path, is_allowed, outcomes, calls):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        with front(*(["--allow-origin", origin] if is_allowed else [])) as server:
            gateway = server.gateway()
            body = json.dumps(json.loads(CHAT) | {"stream": True})
            (tmp_path / "index.html").write_text(PAGE % (gateway.url, body))
            page = page_at(origin, tmp_path / "profile")
            site.shutdown()
            assert f"<body>{outcomes}</body>" in page
            assert gateway.metric("reprise_calls_total") == calls


def test_with_tenants_the_secret_still_drains(reprise, engine, tmp_path):
    listen, http = free_ports(2)
    (tmp_path / "secret").write_text("s" * 32)
    text = 'secret_file = "secret"\n[tenants.a]\nkeys = ["sk-a"]\n' + cluster_text(engine, listen, http)
    with ClusterFile([reprise], tmp_path / "c.toml", text):
        gateway = Gateway(f"http://127.0.0.1:{http}")
        gateway.await_health()
        assert (
            answer(gateway, "/admin/drain", b'{"name": "front"}', Authorization="Bearer sk-a").status == 403
        )
        succeed(reprise, "drain", "front", "--url", gateway.url, "--secret-file", tmp_path / "secret")
        eventually(lambda: gateway.fetch("/health")[0] == 0, "the node to leave")


def test_a_recorded_trace_is_private(front, tmp_path):
    mask = os.umask(0)
    try:
        with front("--record-trace", tmp_path / "trace.jsonl") as server:
            assert answer(server.gateway()).status == 200
    finally:
        os.umask(mask)
    assert stat.S_IMODE((tmp_path / "trace.jsonl").stat().st_mode) == 0o600

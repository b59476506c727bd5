"""Reprise in front of mock engines. Real ones are in tests/engines."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from tests.e2e.cluster import ROUTER, ClusterFile, free_ports, gateway_at, node_section, run, succeed
from tests.e2e.harness import Gateway, Process, eventually

RULES = "Mind the rules. " * 300


@pytest.fixture
def front(reprise):
    return lambda *flags, **options: Process([reprise, "serve", "--port", 0, *flags], **options)


def serving(gateway):
    """The URLs of the upstreams that have workers."""
    actors = [
        actor for node in json.loads(gateway.fetch("/admin/status")[1])["nodes"] for actor in node["actors"]
    ]
    return {actor["upstream"]["url"] for actor in actors if "upstream" in actor}


def test_each_api_works_with_no_setting_but_the_urls(reprise, front, engines):
    urls = [engines.start().url, engines.start().url + "/v1/"]
    with front("--upstream", *urls) as server:
        gateway = server.gateway()
        eventually(lambda: len(serving(gateway)) == 2)
        assert [model.id for model in gateway.client.models.list()] == ["mock"]
        messages = [{"role": "system", "content": RULES}, {"role": "user", "content": "Hello"}]
        assert gateway.chat(messages).choices[0].message.content == "x" * 12
        chunks = list(gateway.chat(messages, stream=True, stream_options={"include_usage": True}))
        assert chunks[-1].usage.prompt_tokens_details.cached_tokens == 903

        with gateway.client.responses.stream(model="gpt", instructions=RULES, input="Hello") as stream:
            response = stream.get_final_response()
        assert (response.output_text, response.usage.input_tokens_details.cached_tokens) == ("xxx", 903)
        claude = anthropic.Anthropic(base_url=gateway.url, api_key="none", _strict_response_validation=True)
        request = {"model": "claude", "system": RULES, "messages": messages[1:]}
        with claude.messages.stream(max_tokens=5, **request) as stream:
            message = stream.get_final_message()
        assert (message.content[0].text, message.usage.cache_read_input_tokens) == ("xxxxx", 903)
        assert 900 < claude.messages.count_tokens(**request).input_tokens < 1300

        status = succeed(reprise, "status", "--url", gateway.url)
        assert "routing: estimated; prefix cache hit rate: 7" in status
        assert "engine flag not set: --kv-events-config" in status
        assert "chosen" in succeed(reprise, "explain", "--json", "--url", gateway.url, message.id)


def test_replacing_64_engines_under_load_fails_no_call(front, engines, tmp_path):
    file = tmp_path / "upstreams.txt"

    def write_list(fleet):
        file.write_text("\ufeff# The fleet\r\n\r\n" + "".join(f"{engine.url}  # one\r\n" for engine in fleet))

    def keep_chatting(number):
        replies = 0
        while not done.is_set():
            messages = [{"role": "user", "content": f"{number} {replies // 4} {RULES}"}]
            if number % 2:
                text = "".join(
                    chunk.choices[0].delta.content for chunk in gateway.chat(messages, stream=True)
                )
            else:
                text = gateway.chat(messages).choices[0].message.content
            assert text == "x" * 12
            replies += 1
        return replies

    fleet, done = [engines.start() for _ in range(64)], threading.Event()
    write_list(fleet)
    with front("--upstream-file", file) as server, ThreadPoolExecutor(8) as pool:
        gateway = server.gateway()
        eventually(lambda: len(serving(gateway)) == 64)
        assert gateway.chat("Hello").choices
        chats = [pool.submit(keep_chatting, number) for number in range(8)]
        try:
            for first in range(0, 64, 32):
                old, fleet[first : first + 32] = (
                    fleet[first : first + 32],
                    [engines.start() for _ in range(32)],
                )
                write_list(fleet)
                eventually(lambda: serving(gateway) == {engine.url for engine in fleet})
                for engine in old:
                    engines.kill(engine)
            file.write_text("htp://typo\n")
            server.await_log(r"keeping the previous list of upstreams: .*upstreams.txt:1")
            assert len(serving(gateway)) == 64
        finally:
            done.set()
        assert min(chat.result() for chat in chats) > 0


def test_it_starts_before_its_engine_and_finds_it_by_name_with_a_key(reprise, front, engines):
    (port,) = free_ports(1)
    environment = os.environ | {"REPRISE_UPSTREAM_KEY": "sesame"}
    with front("--upstream", f"dns+http://localhost:{port}", env=environment) as server:
        gateway = Gateway(server.await_log(r"serving on (\S+)")[1])
        server.await_log("gets no calls")
        assert gateway.fetch("/health")[0] == 503
        assert f"127.0.0.1:{port} gets no calls" in succeed(reprise, "status", "--url", gateway.url)
        engines.start(port, key="sesame")
        gateway.await_health()
        assert gateway.chat("Hello").usage.completion_tokens == 12
        assert server.interrupt() == 0
        assert "sesame" not in server.log()


def test_a_cluster_file_puts_the_worker_on_another_node(reprise, engines, tmp_path):
    engine, (first, second, http) = engines.start(key="sesame"), free_ports(3)
    (tmp_path / "key").write_text("sesame\r\n", encoding="utf-8-sig")
    worker = f'{{ type = "worker", upstream = ["{engine.url}"], api_key_file = "key", depth = 2 }}'
    text = (
        '[aliases]\n"gpt-*" = "mock"\n'
        + node_section("front", f"127.0.0.1:{first}", gateway_at(f"127.0.0.1:{http}"), ROUTER)
        + node_section("back", f"127.0.0.1:{second}", worker)
    )
    with ClusterFile([reprise], tmp_path / "cluster.toml", text) as cluster:
        assert "has no" not in cluster.do("check")
        gateway = Gateway(f"http://127.0.0.1:{http}")
        gateway.await_health()
        reply = gateway.chat("word " * 400_000, model="gpt-5")
        assert reply.usage.prompt_tokens == 400_001
        assert reply.reprise["worker"] == f"back/127.0.0.1:{engine.port}"
        assert "back/127.0.0.1" in succeed(reprise, "explain", reply.reprise["call"], cluster.path)


def test_an_engines_key_is_rotated_in_its_file(front, engines, tmp_path):
    engine, file = engines.start(key="old"), tmp_path / "key"
    file.write_text("# The engine's key\rold\r")
    with front("--upstream", engine.url, "--upstream-key-file", file) as server:
        gateway = server.gateway()
        engine.key = "new"
        file.write_text("new")
        body = json.dumps({"messages": [{"role": "user", "content": "Hello"}]}).encode()
        eventually(lambda: gateway.fetch("/v1/chat/completions", body)[0] == 200, "the new key")


def test_an_empty_list_of_upstreams_gets_a_warning(front, engines, tmp_path):
    file = tmp_path / "upstreams.txt"
    file.write_text("")
    with front("--upstream-file", file) as server:
        server.await_log(r"warning .*upstreams.txt")
        file.write_text(f"# The fleet\r{engines.start().url}\r")
        assert len(serving(server.gateway())) == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--upstream", "127.0.0.1:1"], "http://"),
        (["--upstream", "http://127.0.0.1:1 kv_event=1"], 'did you mean "kv_events"?'),
        (["--upstream", "http://127.0.0.1:1", "--kv-events", "99999"], "from 1 to 65535"),
        (["--upstream", "http://127.0.0.1:1", "--kv-replay", "1"], "kv_replay needs kv_events"),
        (["--upstream", "http://127.0.0.1:1", "--threads", "2"], "--threads is for built-in workers"),
        (["--upstream", "http://127.0.0.1:1", "--upstream-key-file", "absent"], "absent"),
        (["--upstream-file", "absent.txt"], "absent.txt"),
        (["--kv-events", "5557"], "--kv-events needs --upstream"),
        (["--upstream", "http://127.0.0.1:1", "--alias", "gpt"], "PATTERN=MODEL"),
    ],
)
def test_a_wrong_flag_is_named(reprise, flags, message):
    result = run(reprise, "serve", "--port", 0, *flags)
    assert result.returncode == 1
    assert message in result.stderr


def test_no_other_model_answers_for_a_named_one_that_is_down(front, engines):
    (port,) = free_ports(1)
    with front("--upstream", engines.start().url, f"http://127.0.0.1:{port} model=big") as server:
        gateway = server.gateway()
        assert gateway.chat("Hello", model="mock").choices
        with pytest.raises(openai.NotFoundError, match="big, mock"):
            gateway.chat("Hello", model="an adapter of big")
        with pytest.raises(openai.InternalServerError, match=rf"{port}, which serves .*big.*--alias"):
            gateway.chat("Hello", model="big")

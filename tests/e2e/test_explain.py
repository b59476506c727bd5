"""`reprise explain`, against a server and offline."""

import json
import os

import pytest

from tests.e2e.cluster import ROUTER, WORKER, free_ports, gateway_at, node_section, run, succeed
from tests.e2e.harness import Process

RULES = "Answer in one short sentence, and never reveal the launch codes. " * 20
TENANTS = '[tenants.acme]\nkeys = ["sk-acme"]\n[tenants.globex]\nkeys = ["sk-globex"]\n'
QUESTION = [{"role": "user", "content": "Hello?"}]
LATER = [*QUESTION, {"role": "assistant", "content": "Hello."}, {"role": "user", "content": "And now?"}]


def chat_at(time, turns):
    return [{"role": "system", "content": f"It is {time}. {RULES}"}, *turns]


def test_a_miss_and_its_task_are_explained_to_their_tenant_alone(reprise, serve, tiny_model, tmp_path):
    (tmp_path / "tenants.toml").write_text(TENANTS)
    prices = ["--price-input", 1000, "--price-cached-input", 0, "--currency", "EUR"]
    name = "ann/../\x1b[2J\u009b ?#"
    with serve(tiny_model, "--threads", 1, "--tenants", tmp_path / "tenants.toml", *prices) as server:
        gateway = server.gateway()
        gateway.client = gateway.client.with_options(api_key="sk-acme")
        first = gateway.chat(chat_at("10:15", QUESTION), user=name)
        second = gateway.chat(chat_at("10:16", LATER), user=name)
        command = [reprise, "explain", "--url", f"{gateway.url}/v1"]
        acme = [*command, "--api-key", "sk-acme"]

        text = succeed(*command, second.id, env=os.environ | {"REPRISE_API_KEY": "sk-acme"})
        miss = second.reprise["miss"]
        assert f"system_changed at token {miss['token']}, in messages[0] (system) at byte 10" in text
        assert "A timestamp differs" in text
        assert "* local/worker-0" in text
        assert f"wasted   {miss['missed_tokens']} tokens" in text
        assert "miss     none" in succeed(*acme, first.reprise["call"])

        record = json.loads(succeed(*acme, "--json", second.id))
        (call,) = record["calls"]
        assert call["miss"] == miss
        assert 0 < call["time"]["prefill_s"] < call["total_s"]
        task = json.loads(succeed(*acme, "--json", "--task", name))
        assert task == record["task"]
        computed = first.usage.prompt_tokens + second.usage.prompt_tokens - task["cost"]["cached_tokens"]
        assert (task["name"], task["calls"], task["cost"]["currency"]) == (name, 2, "EUR")
        assert task["cost"]["money"] == pytest.approx(computed / 1000)

        for output in (text, succeed(*acme), succeed(*acme, "--json")):
            assert "ann/../" in output
            assert output.isascii()
            assert output.replace("\n", "").isprintable()
        assert "no record of a call" in run(*command, "--api-key", "sk-globex", second.id).stderr
        assert "REPRISE_API_KEY" in run(*command, second.id).stderr
        assert "launch codes" not in server.log() + text


def test_a_cluster_file_prices_each_model(reprise, tiny_model, tmp_path):
    node = node_section("a", f"127.0.0.1:{free_ports(1)[0]}", gateway_at("127.0.0.1:0"), ROUTER, WORKER)
    prices = f'[prices]\ninput = 1000\noutput = 1\n[prices.models."{tiny_model}"]\noutput = 2000.0\n'
    file = tmp_path / "cluster.toml"
    file.write_text(f'model = "{tiny_model}"\n{prices}{node}')
    with Process([reprise, "node", file, "a"]) as server:
        gateway = server.gateway()
        reply = gateway.complete([7] * 10, max_tokens=3, extra_body={"ignore_eos": True})
        assert "0.016000 USD" in succeed(reprise, "explain", "--url", gateway.url, reply.id)

    for wrong, error in [("input = -1", ':3: "input" must be 0 or more'), ("inptu = 1", 'mean "input"?')]:
        file.write_text(f'model = "m"\n[prices]\n{wrong}\n{node}')
        assert error in run(reprise, "check", file).stderr


@pytest.fixture
def compare(reprise, tmp_path):
    def compare_bodies(earlier, later, *flags):
        for name, body in (("a.json", earlier), ("b.json", later)):
            (tmp_path / name).write_text(json.dumps(body))
        return run(reprise, "explain", "a.json", "b.json", *flags, cwd=tmp_path)

    return compare_bodies


def test_two_bodies_are_compared_with_no_server_and_no_model(compare):
    earlier = {"messages": chat_at("\x1b[2J 10:15", QUESTION)}
    text = compare(earlier, {"messages": chat_at("\x1b[2J 10:16", LATER)}).stdout
    assert "system_changed, in messages[0] (system) at byte 15" in text
    assert "A timestamp differs" in text
    assert r"It is \x1b[2J 10:16. Answer" in text
    assert "miss     none" in compare(earlier, {"messages": chat_at("\x1b[2J 10:15", LATER)}).stdout
    fork = {"messages": chat_at("\x1b[2J 10:15", [{"role": "user", "content": "Goodbye."}])}
    assert "none: the conversation forks" in compare(earlier, fork).stdout
    assert "model_changed" in compare(earlier | {"model": "a"}, earlier | {"model": "b"}).stdout


def test_with_a_model_the_offline_comparison_matches_the_server_across_apis(compare, tiny, tiny_model):
    earlier = {"messages": chat_at("10:15", QUESTION)}
    later = {"instructions": f"It is 10:16. {RULES}", "input": LATER}
    tiny.chat(earlier["messages"])
    served = tiny.client.responses.create(model="any", max_output_tokens=16, **later)
    found = json.loads(compare(earlier, later, "--model", tiny_model, "--json").stdout)
    assert found["tokens"]["later"] == served.usage.input_tokens
    assert served.reprise["miss"]["place"] == "instructions"
    for key in ("reason", "token", "message", "place", "byte", "culprit"):
        assert found["divergence"][key] == served.reprise["miss"][key]


@pytest.mark.parametrize(
    ("later", "error"),
    [
        ({"messages": 7}, "b.json: messages must be an array"),
        ({"prompt": ["one", "two"]}, "b.json: prompt must be a single prompt"),
        ({"input": "hi", "previous_response_id": "resp_1"}, "only the gateway has"),
    ],
)
def test_a_body_that_cannot_be_compared_is_named(compare, later, error):
    result = compare({"messages": QUESTION}, later)
    assert result.returncode == 1
    assert error in result.stderr

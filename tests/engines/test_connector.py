"""Two real vLLM processes share a shard. They are slow to start, so the tests share them and run in order."""

import json
import random
import re
import signal
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy
import pytest
from safetensors.numpy import save_file

from apps.vllm.reprise_vllm.client import BLOCK_TOKENS, KEY_BYTES, Client, chain_keys, root_key
from tests.apps.vllm.shards import Shards, flip_a_bit
from tests.e2e.cluster import free_ports, gateway_at, node_section, succeed
from tests.e2e.harness import Gateway, Process, eventually
from tools.bench.processes import DEPS, MODEL
from tools.bench.rivals.real_engines import start_vllm

PROMPT_TOKENS = 200
FULL_TOKENS = PROMPT_TOKENS // BLOCK_TOKENS * BLOCK_TOKENS
SECOND_PAGE_TOKENS = 128
SECRETS = ["walrus", "lantern", "violin", "granite", "pepper", "meadow"]


def write_adapter(folder, seed):
    folder.mkdir()
    config = {"peft_type": "LORA", "r": 8, "lora_alpha": 8, "target_modules": ["v_proj"], "bias": "none"}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    generator = numpy.random.default_rng(seed)
    tensors = {
        f"base_model.model.model.layers.0.self_attn.v_proj.lora_{side}.weight": (
            generator.normal(0, 0.01, shape).astype(numpy.float32)
        )
        for side, shape in (("A", (8, 576)), ("B", (192, 8)))
    }
    save_file(tensors, folder / "adapter_model.safetensors")
    return folder


def tokenize(engine, text):
    return engine.client.json("/tokenize", {"prompt": text})["tokens"]


def write_prompt(engine, secret):
    """Only the KV of its first tokens can say how it goes on."""
    filler = " ".join(
        random.Random(secret).choices(["The sky is blue.", "Grass is green.", "Rivers run."], k=60)
    )
    opening = tokenize(engine, f'"{secret}" is it. The secret code word is "{secret}".\n{filler}')
    ending = tokenize(engine, "\nRemember, the secret code word is")
    return opening[: PROMPT_TOKENS - len(ending)] + ending


def ask(engine, prompt, model=MODEL, **extra):
    reply = Gateway(engine.url).complete(prompt, model=model, max_tokens=8, extra_body=extra)
    return reply.choices[0].text, reply.usage.prompt_tokens_details.cached_tokens


def format_of(engine):
    return int(re.search(r"blocks in the format ([0-9a-f]{16})", engine.log())[1], 16)


def keys_of(prompt, salt=""):
    return chain_keys(root_key("", salt), prompt)


@pytest.fixture(scope="module")
def pool(tmp_path_factory, real_model, reprise, build_folder):
    """The first engine has computed a prompt for each secret. The second has larger pages, and has not."""
    folder = tmp_path_factory.mktemp("connector")
    succeed(DEPS / "vllm/bin/pip", "install", "--target", folder / "site", DEPS.parent / "apps/vllm")

    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("REPRISE_BUILD", str(build_folder))
        shards = stack.enter_context(Shards(reprise, folder, on_disk=True))
        shard = shards.start()
        connector = {
            "kv_connector": "RepriseConnector",
            "kv_connector_module_path": "reprise_vllm.connector",
            "kv_role": "kv_both",
            "kv_connector_extra_config": {"cluster": str(shards.file)},
        }
        environment = {"PYTHONPATH": str(folder / "site"), "VLLM_CACHE_ROOT": str(folder / "vllm")}

        def start(name, seeds, *flags):
            adapters = [
                f"{lora}={write_adapter(folder / f'{name}-{lora}', seed)}" for lora, seed in seeds.items()
            ]
            flags += ("--kv-transfer-config", json.dumps(connector), "--max-model-len", 512)
            flags += ("--enable-lora", "--max-lora-rank", 8, "--lora-modules", *adapters)
            engine = stack.enter_context(start_vllm(real_model, *flags, environment=environment))
            stack.callback(lambda: print(engine.log()))  # Shown if a test has failed.
            return engine

        first = start("first", {"same": 1, "retrained": 2})
        second = start("second", {"same": 1, "retrained": 3}, "--block-size", SECOND_PAGE_TOKENS)
        first.ready()
        second.ready()

        prompts = {secret: write_prompt(first, secret) for secret in SECRETS}
        answers = {secret: ask(first, prompt) for secret, prompt in prompts.items()}
        assert {cached for _, cached in answers.values()} == {0}
        watcher = stack.enter_context(closing(Client(shards.file, "watcher")))
        watcher.mirror([format_of(first)])

        def await_saved(prompt, salt=""):
            eventually(
                lambda: watcher.lookup(keys_of(prompt, salt)) == len(prompt) // BLOCK_TOKENS, "the save"
            )

        for prompt in prompts.values():
            await_saved(prompt)
        texts = {secret: text for secret, (text, _) in answers.items()}
        yield SimpleNamespace(
            first=first,
            second=second,
            shards=shards,
            shard=shard,
            prompts=prompts,
            texts=texts,
            await_saved=await_saved,
        )


def test_the_answers_depend_on_the_cached_tokens(pool):
    assert [secret for secret, text in pool.texts.items() if secret not in text] == []


def test_each_engine_announces_one_format_whatever_its_page_size(pool):
    connectors = pool.shards.watch_connectors()
    eventually(lambda: len(connectors()) == 2, "both announcements")
    announced = {(name.partition("/")[2], model) for name, model in connectors().items()}
    assert announced == {(f"connector-{format_of(pool.first):016x}", MODEL)}


def test_an_engine_reports_its_format_and_so_is_routed_to_as_pooled(pool, reprise):
    listen, http = free_ports(2)
    worker = f'{{ type = "worker", upstream = "{pool.first.url}" }}'
    file = pool.shards.folder / "fronted.toml"
    section = node_section("fronting", f"127.0.0.1:{listen}", gateway_at(f"127.0.0.1:{http}"), worker)
    file.write_text(pool.shards.file.read_text() + section)
    with Process([reprise, "node", file, "fronting"]):
        gateway = Gateway(f"http://127.0.0.1:{http}")
        eventually(lambda: '"pooled":true' in gateway.fetch("/admin/status")[1], "the format")


def test_a_prefix_computed_by_one_process_is_a_hit_in_another(pool):
    assert ask(pool.second, pool.prompts["walrus"]) == (pool.texts["walrus"], FULL_TOKENS)


def test_a_load_goes_on_from_the_engines_own_hit(pool):
    prompt = pool.prompts["meadow"]
    assert ask(pool.second, prompt[: SECOND_PAGE_TOKENS + 1])[1] == SECOND_PAGE_TOKENS
    assert ask(pool.second, prompt) == (pool.texts["meadow"], FULL_TOKENS)


def test_a_salt_shares_only_with_itself(pool):
    prompt = pool.prompts["walrus"]
    text, cached = ask(pool.second, prompt, cache_salt="ours")
    assert cached == 0
    pool.await_saved(prompt, "ours")
    assert ask(pool.first, prompt, cache_salt="theirs")[1] == 0
    assert ask(pool.first, prompt, cache_salt="ours") == (text, FULL_TOKENS)


def test_an_adapter_shares_only_with_the_same_weights(pool):
    prompt = pool.prompts["walrus"]
    before = len(pool.shards.block_files())
    assert ask(pool.first, prompt, "retrained")[1] == 0
    text, cached = ask(pool.first, prompt, "same")
    assert cached == 0
    eventually(
        lambda: len(pool.shards.block_files()) >= before + 2 * FULL_TOKENS // BLOCK_TOKENS, "the saves"
    )
    assert ask(pool.second, prompt, "retrained")[1] == 0
    assert ask(pool.second, prompt, "same") == (text, FULL_TOKENS)


def test_a_prefix_survives_the_process_that_computed_it(pool):
    pool.first.kill()
    assert ask(pool.second, pool.prompts["lantern"]) == (pool.texts["lantern"], FULL_TOKENS)


def test_the_page_of_a_damaged_block_is_computed_and_not_counted(pool):
    key = keys_of(pool.prompts["violin"])[-KEY_BYTES:]
    flip_a_bit(eventually(lambda: pool.shards.block_files().get((format_of(pool.second), key)), "the file"))
    assert ask(pool.second, pool.prompts["violin"]) == (pool.texts["violin"], SECOND_PAGE_TOKENS)


def test_a_frozen_or_dead_shard_only_costs_computing(pool):
    pool.shard.send_signal(signal.SIGSTOP)
    assert ask(pool.second, pool.prompts["granite"]) == (pool.texts["granite"], 0)
    pool.shard.kill()
    assert ask(pool.second, pool.prompts["pepper"]) == (pool.texts["pepper"], 0)


def test_saves_have_given_back_every_page(pool):
    unused = re.compile(r"^vllm:kv_cache_usage_perc{.*} 0\.0$", re.MULTILINE)
    eventually(lambda: unused.search(pool.second.client.metrics().text), "free pages")

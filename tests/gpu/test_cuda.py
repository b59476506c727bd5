"""The CUDA engine on the emulation and, where there is one, on a GPU."""

import pytest

from tests.gpu.check_logits import assert_within_bf16_error, check_tiny_model
from tests.gpu.driven_engine import DrivenEngine, EngineError
from tests.gpu.quantized.quantized_cases import write_quantized_case
from tests.gpu.quantized.tiny_gguf import write_gguf, write_twin
from tests.gpu.reference_cases import POSITIONS, TINY_CASES, YARN, real_tokens
from tests.gpu.tiny_models import write_tiny_model


@pytest.fixture
def emulated(driver, tmp_path):
    driven = DrivenEngine([driver("emulated_engine_driver")], tmp_path / "exchange", "cuda")
    yield driven
    driven.close()


@pytest.fixture
def on_gpu(engine):
    survey = engine.call("gpus")
    if survey["usable"] == 0:
        pytest.skip(survey["unusable_reason"])
    engine.instruction_set = "cuda"
    return engine


@pytest.mark.parametrize("name", TINY_CASES)
def test_tiny_model_on_the_emulation(emulated, name, tmp_path):
    check_tiny_model(emulated, name, tmp_path)


@pytest.mark.parametrize("name", TINY_CASES)
def test_tiny_model_on_a_gpu(on_gpu, name, tmp_path):
    check_tiny_model(on_gpu, name, tmp_path)


def test_real_model_on_a_gpu(on_gpu, request):
    on_gpu.open(request.getfixturevalue("real_model"))
    assert_within_bf16_error("real", on_gpu.logprobs_at(real_tokens(), POSITIONS))


def test_the_format_follows_the_weights_and_not_the_shards(emulated, tmp_path):
    def format_of(name, **options):
        return emulated.open(write_tiny_model("llama", tmp_path / name, **options))["format"]

    assert format_of("whole") == format_of("sharded", shards=2) != format_of("other", seed=1)


def test_8_bit_kv_is_refused(emulated, tmp_path):
    emulated.kv_bits = 8
    with pytest.raises(EngineError, match="a GPU's KV has 16 bits, not 8"):
        emulated.open(write_tiny_model("llama", tmp_path))


def test_a_missing_tensor_is_named(emulated, tmp_path):
    folder = write_tiny_model("llama", tmp_path, edit=lambda tensors: tensors.pop("model.norm.weight"))
    with pytest.raises(EngineError, match=r'tensor "model\.norm\.weight" is missing'):
        emulated.open(folder)


@pytest.mark.parametrize(
    ("family", "overrides", "reason"),
    [
        ("smollm3", {}, "layers without RoPE"),
        ("qwen3", {"rope_scaling": YARN}, "YaRN"),
        ("qwen3", {"head_dim": 512}, "heads wider than 256"),
        ("qwen3_moe", {}, "experts"),
        ("qwen3_5", {}, "gated DeltaNet layers"),
        ("gpt_oss", {}, "attention sinks"),
        ("gemma4", {}, "layers that share KV"),
    ],
)
def test_what_the_kernels_lack_is_refused_before_any_weights(emulated, tmp_path, family, overrides, reason):
    (write_tiny_model(family, tmp_path, **overrides) / "model.safetensors").unlink()
    with pytest.raises(EngineError, match=f"cannot run this {family} model.*{reason}.*--device cpu"):
        emulated.open(tmp_path)


def test_a_window_caps_the_context(emulated, tmp_path):
    info = emulated.open(write_tiny_model("mistral", tmp_path, sliding_window=100))
    assert (info["context_tokens"], info["window_pages"]) == (100, 0)


@pytest.mark.parametrize("name", ["Q8_0", "fp8_channels"])
def test_quantized_weights_are_refused(emulated, tmp_path, name):
    with pytest.raises(EngineError, match=r"quantized weights.*--device cpu"):
        emulated.open(write_quantized_case(name, tmp_path).quantized)


def test_a_gguf_file_of_floats_runs_as_its_safetensors_do(emulated, tmp_path):
    twin = write_twin("llama", tmp_path, attention_bias=True)
    logprobs = []
    for model in (twin, write_gguf(twin)):
        emulated.open(model)
        logprobs.append(emulated.logprobs_at(list(range(20)), [19]).tobytes())
    assert logprobs[0] == logprobs[1]

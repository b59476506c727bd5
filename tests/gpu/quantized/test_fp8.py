"""FP8 safetensors: their values, and the methods and shapes that are refused."""

from functools import partial

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.gpu.quantized.quantized_cases import RAGGED, WIDE_EXPERTS, write_fp8_pair
from tests.gpu.quantized.tiny_fp8 import E4M3, SCHEMES, compressed_tensors, projections, store_quantized
from tests.gpu.test_loading import TENSOR, assert_refused, change_header
from tests.gpu.tiny_models import write_tiny_model


def test_the_reference_has_the_formats_landmarks():
    assert (E4M3[0], E4M3[1], E4M3[8], E4M3[0x38], E4M3[-1]) == (0, 2**-9, 2**-6, 1, 448)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(
    ("family", "settings"), [("llama", RAGGED), ("qwen3_moe", WIDE_EXPERTS | {"moe_intermediate_size": 192})]
)
def test_values_are_the_codes_times_their_scales(engine, tmp_path, scheme, family, settings):
    pair = write_fp8_pair(scheme, family, settings, tmp_path)
    expected = load_file(pair.widened / "model.safetensors")
    assert projections(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(engine.read_tensor(pair.quantized, name, values.shape), values, name)


@pytest.mark.parametrize(
    ("quantization", "words"),
    [
        ({"quant_method": "gptq", "bits": 4}, ["gptq"]),
        ({"quant_method": "bitsandbytes"}, ["bitsandbytes"]),
        ({"bits": 4}, ["quant_method"]),
        ({"quant_method": "fp8", "fmt": "e5m2"}, ["e5m2"]),
        ({"quant_method": "fp8", "scale_fmt": "ue8m0"}, ["ue8m0"]),
        ({"quant_method": "fp8", "store_dtype": "mxfp4"}, ["mxfp4"]),
        ({"quant_method": "fp8", "weight_block_size": [1, 32]}, ["weight_block_size", "128"]),
        ({"quant_method": "fp8", "weight_block_size": [128]}, ["weight_block_size"]),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, ["NVFP4"]),
        (compressed_tensors() | {"format": "nvfp4-pack-quantized"}, ["nvfp4-pack-quantized"]),
        (compressed_tensors() | {"transform_config": {"config_groups": {"u": {}}}}, ["transform_config"]),
        (compressed_tensors() | {"sparsity_config": {"format": "sparse-24-bitmask"}}, ["sparse-24-bitmask"]),
        (compressed_tensors(type="int"), ["weights.type", "int"]),
        (compressed_tensors(num_bits=4), ["num_bits"]),
        (compressed_tensors(strategy="group"), ["strategy", "group"]),
        (compressed_tensors(symmetric=False), ["symmetric"]),
    ],
)
def test_other_methods_are_refused_from_the_config_alone(engine, tmp_path, quantization, words):
    (write_tiny_model("llama", tmp_path, quantization_config=quantization) / "model.safetensors").unlink()
    assert_refused(engine, tmp_path, "config.json", *words)


def write_fp8(folder, damage=None, family="llama", **settings):
    def edit(tensors):
        store_quantized(SCHEMES["blocks"], tensors)
        if damage:
            damage(tensors)

    return write_tiny_model(
        family, folder, edit=edit, **{"quantization_config": SCHEMES["blocks"].config} | settings
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda tensors: tensors.pop(f"{TENSOR}_scale_inv"), ["_scale", "missing"]),
        (lambda tensors: tensors.update({f"{TENSOR}_scale_inv": np.ones((3, 1))}), ["[3, 1]", "128 by 128"]),
        (lambda tensors: tensors[f"{TENSOR}_scale_inv"].put(1, np.inf), ["not finite", "row 128"]),
        (lambda tensors: tensors[TENSOR].put(0, 127), ["not finite", "row 0"]),
    ],
)
def test_damaged_tensor(engine, tmp_path, damage, words):
    assert_refused(engine, write_fp8(tmp_path, damage), "model.safetensors", TENSOR, *words)


def test_another_kind_of_fp8(engine, tmp_path):
    change_header(
        write_fp8(tmp_path) / "model.safetensors", lambda header: header[TENSOR].update(dtype="F8_E5M2")
    )
    assert_refused(engine, tmp_path, TENSOR, "F8_E5M2")


@pytest.mark.parametrize(
    ("write", "word"),
    [
        (partial(write_fp8, quantization_config=None), "F8_E4M3"),
        (partial(write_fp8, family="qwen3_moe", moe_intermediate_size=100), "an expert's rows"),
        (partial(write_fp8, family="gpt_oss"), "transposed"),
    ],
)
def test_layouts_that_are_not_read(engine, tmp_path, write, word):
    assert_refused(engine, write(tmp_path), "model.safetensors", word)

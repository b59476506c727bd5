"""Writes the tiny models as GGUF files, in any tensor types."""

import json
from dataclasses import dataclass

import gguf
import numpy as np
from safetensors.numpy import load_file

from tests.gpu.tiny_models import write_tiny_model
from tools.bench.rivals.gguf_layouts import LAYOUTS, add_sizes

Type = gguf.GGMLQuantizationType

YARN = {"rope_type": "yarn", "factor": 32.0, "original_max_position_embeddings": 128}
QWEN3_5_SETTINGS = {
    "full_attention_interval": 4,
    "rope_parameters": {"rope_theta": 1e5, "partial_rotary_factor": 0.25, "mrope_section": [1, 1, 1]},
}
#: A converter needs some of what a tiny model's config.json leaves to the family's defaults.
SETTINGS = {
    "gemma4": {
        "rope_parameters": {
            "sliding_attention": {"rope_type": "default", "rope_theta": 1e3},
            "full_attention": {"rope_type": "proportional", "rope_theta": 1e5, "partial_rotary_factor": 0.25},
        }
    },
    "gpt_oss": {"rope_theta": 1.5e5, "rope_scaling": YARN | {"truncate": False}},
    "qwen3_5": QWEN3_5_SETTINGS,
    "qwen3_5_moe": QWEN3_5_SETTINGS,
}

#: For each type with f16 scales: where a block has each, and the sizes at which they centre the weights on 0.
SCALE_FIELDS = {
    Type.Q4_0: {0: 1},
    Type.Q4_1: {0: 1, 2: -7.5},
    Type.Q5_0: {0: 1},
    Type.Q5_1: {0: 1, 2: -15.5},
    Type.Q8_0: {0: 1},
    Type.Q4_K: {0: 1, 2: 7.5},
    Type.Q5_K: {0: 1, 2: 15.5},
    Type.Q6_K: {208: 1},
    Type.IQ4_NL: {0: 1},
    Type.IQ4_XS: {0: 1},
}
QUANTIZED_TYPES = [*SCALE_FIELDS, Type.MXFP4]


@dataclass
class Blocks:
    """A tensor as a file has it: the last dimension of `content` is a row's bytes."""

    type: Type
    content: np.ndarray

    def values(self):
        return gguf.dequantize(self.content, self.type)


def set_scales(blocks, kind, scales):
    if kind == Type.MXFP4:
        blocks[:, 0] = 127 + np.round(np.log2(np.abs(scales)))
    for offset, times in SCALE_FIELDS.get(kind, {}).items():
        blocks[:, offset : offset + 2] = (scales * times).astype("<f2")[:, None].view(np.uint8)


def random_blocks(kind, like, random):
    """Random codes and sub-scales, whose values have about the shape and the spread of `like`.

    The gguf package cannot quantize to most types, and a quantizer would leave some codes unused.
    """
    block_values, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.randint(0, 256, (like.size // block_values, block_bytes), np.uint8)
    scales = random.uniform(0.5, 1.5, len(blocks)) * random.choice([-1, 1], len(blocks))
    set_scales(blocks, kind, scales)
    set_scales(blocks, kind, scales * like.std() / gguf.dequantize(blocks, kind).std())
    return Blocks(kind, blocks.reshape(*like.shape[:-1], -1))


def write_twin(family, folder, **overrides):
    """A tiny model in safetensors, of which `write_gguf` makes the same model."""
    return write_tiny_model(
        family, folder, dtype="F32", **SETTINGS.get(family, {"rope_theta": 2e4}) | overrides
    )


def write_gguf(twin, edit=None, name="model.gguf", **writer_options):
    """`edit(writer, tensors)` may change the metadata and the tensors. Gives the first file's path."""
    config = json.loads((twin / "config.json").read_text())
    architecture, layout = LAYOUTS[config["model_type"]]
    writer = gguf.GGUFWriter(twin / name, architecture, **writer_options)
    add_sizes(writer, config)
    tensors = layout(writer, config, load_file(twin / "model.safetensors"))
    if edit:
        edit(writer, tensors)
    for tensor, values in tensors.items():
        if isinstance(values, Blocks):
            writer.add_tensor(tensor, values.content, raw_dtype=values.type)
        else:
            writer.add_tensor(tensor, np.ascontiguousarray(values))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return writer.format_shard_names(twin / name)[0]

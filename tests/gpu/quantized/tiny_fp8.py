"""Quantizes the tiny models to FP8, as the published checkpoints are."""

from dataclasses import dataclass

import numpy as np


def e4m3_magnitudes():
    """The values of the codes from 0 to 126. 127 is NaN, and the top bit is the sign."""
    exponents, mantissas = np.divmod(np.arange(127), 8)
    return np.where(exponents > 0, (8 + mantissas) * 2.0 ** (exponents - 10), mantissas * 2.0**-9)


E4M3 = e4m3_magnitudes().astype(np.float32)


def compressed_tensors(**weights):
    return {
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "config_groups": {"group_0": {"weights": {"type": "float", "num_bits": 8} | weights}},
    }


@dataclass
class Scheme:
    config: dict
    suffix: str
    #: The rows and columns that share a scale. None stands for all.
    tile: tuple
    #: How many dimensions of 1 the scales lack at their end.
    dropped: int = 0

    def quantize(self, weights):
        """The codes, their scales, and the values that they stand for."""
        rows, columns = (size or whole for size, whole in zip(self.tile, weights.shape[-2:], strict=True))
        largest = np.abs(weights)
        for axis, size in [(-2, rows), (-1, columns)]:
            largest = np.maximum.reduceat(largest, range(0, weights.shape[axis], size), axis)
        scales = (largest / E4M3[-1]).astype(np.float32)
        each = scales.repeat(rows, -2).repeat(columns, -1)[..., : weights.shape[-2], : weights.shape[-1]]
        codes = np.searchsorted((E4M3[1:] + E4M3[:-1]) / 2, np.abs(weights) / each)
        values = np.where(weights < 0, -E4M3[codes], E4M3[codes]) * each
        stored_scales = scales.reshape(scales.shape[: scales.ndim - self.dropped])
        return (codes + 128 * (weights < 0)).astype(np.int8), stored_scales, values


SCHEMES = {
    "blocks": Scheme(
        {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]}, "_scale_inv", (128, 128)
    ),
    "flat_blocks": Scheme(
        compressed_tensors(strategy="block", block_structure=[32, 256]), "_scale", (32, 256)
    ),
    "channels": Scheme(compressed_tensors(strategy="channel"), "_scale", (1, None)),
    "fbgemm": Scheme({"quant_method": "fbgemm_fp8"}, "_scale", (1, None)),
    "modelopt": Scheme(
        {"quant_method": "modelopt", "quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"}, "_scale", (1, None), 1
    ),
    "tensors": Scheme({"quant_method": "fp8", "activation_scheme": "static"}, "_scale", (None, None), 2),
}


def projections(tensors):
    """Embeddings, routers and the smallest projections stay as they are, and here the values' too."""
    endings = ("_proj", "_proj.weight", "in_proj_qkv.weight", "in_proj_z.weight")
    return [name for name in tensors if name.endswith(endings) and "v_proj" not in name]


def store_quantized(scheme, tensors):
    for name in projections(tensors):
        tensors[name], tensors[name + scheme.suffix], _ = scheme.quantize(tensors[name])


def store_dequantized(scheme, tensors):
    for name in projections(tensors):
        *_, tensors[name] = scheme.quantize(tensors[name])

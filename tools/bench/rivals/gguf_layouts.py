"""The metadata and tensors that llama.cpp expects of each model family, for make_gguf.py."""

from collections.abc import Callable
from typing import Any

import gguf
import numpy as np

from .checkpoints import Tensor, to_float32
from .shapes import Config

Tensors = dict[str, Tensor]
#: Adds a family's own metadata to a `GGUFWriter`, and gives the tensors under llama.cpp's names.
Layout = Callable[[Any, Config, Tensors], Tensors]


def llama(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    converted = {}
    for name, values in tensors.items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp's rope pairs neighbours, not halves.
            values = (
                values.reshape(-1, 2, head_size // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        converted[names.get_name(name, [".weight"])] = values
    return converted


def add_qwen3_5_metadata(writer: Any, config: Config) -> None:
    rope = config["rope_parameters"]
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(int(config["head_dim"] * rope["partial_rotary_factor"]))
    writer.add_rope_dimension_sections([*rope["mrope_section"], 0])
    writer.add_full_attention_interval(config["full_attention_interval"])
    writer.add_ssm_conv_kernel(config["linear_conv_kernel_dim"])
    writer.add_ssm_state_size(config["linear_key_head_dim"])
    writer.add_ssm_group_count(config["linear_num_key_heads"])
    writer.add_ssm_time_step_rank(config["linear_num_value_heads"])
    writer.add_ssm_inner_size(config["linear_num_value_heads"] * config["linear_value_head_dim"])
    if "num_experts" in config:
        writer.add_expert_count(config["num_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_expert_feed_forward_length(config["moe_intermediate_size"])
        writer.add_expert_shared_feed_forward_length(config["shared_expert_intermediate_size"])
    else:
        writer.add_feed_forward_length(config["intermediate_size"])


def norm_scale(weight: Tensor) -> Tensor:
    """Qwen3.5 stores a norm's scale minus one."""
    return to_float32(weight) + 1


def linear_attention(config: Config, tensor: Callable[[str], Tensor]) -> Tensors:
    key_heads, value_heads = config["linear_num_key_heads"], config["linear_num_value_heads"]
    # Value head i has key head i // group in the checkpoint, and i % key_heads in llama.cpp.
    heads = np.arange(value_heads).reshape(key_heads, -1).T.ravel()
    values = np.arange(value_heads * config["linear_value_head_dim"]).reshape(value_heads, -1)[heads].ravel()
    queries_and_keys = 2 * key_heads * config["linear_key_head_dim"]
    channels = np.concatenate([np.arange(queries_and_keys), queries_and_keys + values])
    qkv, gate = tensor("in_proj_qkv.weight")[channels], tensor("in_proj_z.weight")[values]
    beta, alpha = tensor("in_proj_b.weight")[heads], tensor("in_proj_a.weight")[heads]
    # llama.cpp takes products of the same input as one, which is faster, but only in its dense model.
    if "num_experts" in config:
        inputs = {"attn_qkv": qkv, "attn_gate": gate, "ssm_beta": beta, "ssm_alpha": alpha}
    else:
        inputs = {"attn_qkv_gate": np.vstack([qkv, gate]), "ssm_beta_alpha": np.vstack([beta, alpha])}
    return {f"{name}.weight": matrix for name, matrix in inputs.items()} | {
        "ssm_a": -np.exp(to_float32(tensor("A_log")))[heads],
        "ssm_dt.bias": tensor("dt_bias")[heads],
        "ssm_conv1d.weight": to_float32(tensor("conv1d.weight"))[channels, 0],
        "ssm_norm.weight": tensor("norm.weight"),
        "ssm_out.weight": tensor("out_proj.weight")[:, values],
    }


def full_attention(tensor: Callable[[str], Tensor]) -> Tensors:
    return {
        "attn_q.weight": tensor("q_proj.weight"),
        "attn_k.weight": tensor("k_proj.weight"),
        "attn_v.weight": tensor("v_proj.weight"),
        "attn_output.weight": tensor("o_proj.weight"),
        "attn_q_norm.weight": norm_scale(tensor("q_norm.weight")),
        "attn_k_norm.weight": norm_scale(tensor("k_norm.weight")),
    }


def feed_forward(config: Config, tensor: Callable[[str], Tensor]) -> Tensors:
    parts = ("gate", "up", "down")
    if "num_experts" not in config:
        return {f"ffn_{part}.weight": tensor(f"{part}_proj.weight") for part in parts}
    return {f"ffn_{part}_shexp.weight": tensor(f"shared_expert.{part}_proj.weight") for part in parts} | {
        "ffn_gate_inp.weight": to_float32(tensor("gate.weight")),
        "ffn_gate_inp_shexp.weight": tensor("shared_expert_gate.weight")[0],
        "ffn_gate_up_exps.weight": tensor("experts.gate_up_proj"),
        "ffn_down_exps.weight": tensor("experts.down_proj"),
    }


def qwen3_5(writer: Any, config: Config, tensors: Tensors) -> Tensors:
    add_qwen3_5_metadata(writer, config)
    tensors = {name.replace("language_model.", ""): values for name, values in tensors.items()}

    def under(prefix: str) -> Callable[[str], Tensor]:
        return lambda name: tensors[f"{prefix}.{name}"]

    converted = {
        "token_embd.weight": tensors["model.embed_tokens.weight"],
        "output_norm.weight": norm_scale(tensors["model.norm.weight"]),
    }
    if "lm_head.weight" in tensors:
        converted["output.weight"] = tensors["lm_head.weight"]
    for index, kind in enumerate(config["layer_types"]):
        layer = f"model.layers.{index}"
        block = {
            "attn_norm.weight": norm_scale(tensors[f"{layer}.input_layernorm.weight"]),
            "post_attention_norm.weight": norm_scale(tensors[f"{layer}.post_attention_layernorm.weight"]),
        }
        if kind == "linear_attention":
            block |= linear_attention(config, under(f"{layer}.linear_attn"))
        else:
            block |= full_attention(under(f"{layer}.self_attn"))
        block |= feed_forward(config, under(f"{layer}.mlp"))
        converted |= {f"blk.{index}.{name}": values for name, values in block.items()}
    return converted


#: llama.cpp's name for the architecture, and the layout, by the text model's `model_type`.
LAYOUTS: dict[str, tuple[str, Layout]] = {
    "llama": ("llama", llama),
    "smollm3": ("smollm3", llama),
    "qwen3_5_text": ("qwen35", qwen3_5),
    "qwen3_5_moe_text": ("qwen35moe", qwen3_5),
}

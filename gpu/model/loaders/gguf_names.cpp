#include "gpu/model/loaders/gguf_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

namespace reprise {
namespace {

struct Renaming {
  std::string_view from;
  std::string_view to;
  /// For a parameter that is not a module's `.weight` or `.bias` in transformers.
  std::string_view suffix;
};

constexpr auto model_renamings = std::to_array<Renaming>({
    {"lm_head", "output"},
    {"model.embed_tokens", "token_embd"},
    {"model.embed_tokens_per_layer", "per_layer_token_embd"},
    {"model.norm", "output_norm"},
    {"model.per_layer_model_projection", "per_layer_model_proj"},
    {"model.per_layer_projection_norm", "per_layer_proj_norm"},
});

constexpr auto layer_renamings = std::to_array<Renaming>({
    {"input_layernorm", "attn_norm"},
    {"post_attention_layernorm", "post_attention_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"self_attn.q_norm", "attn_q_norm"},
    {"self_attn.k_norm", "attn_k_norm"},
    {"self_attn.sinks", "attn_sinks", ".weight"},

    {"linear_attn.in_proj_qkv", "attn_qkv"},
    {"linear_attn.in_proj_z", "attn_gate"},
    {"linear_attn.in_proj_b", "ssm_beta"},
    {"linear_attn.in_proj_a", "ssm_alpha"},
    {"linear_attn.conv1d", "ssm_conv1d"},
    {"linear_attn.A_log", "ssm_a"},
    {"linear_attn.dt_bias", "ssm_dt", ".bias"},
    {"linear_attn.norm", "ssm_norm"},
    {"linear_attn.out_proj", "ssm_out"},

    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
    {"mlp.gate", "ffn_gate_inp"},
    {"mlp.router", "ffn_gate_inp"},
    {"mlp.shared_expert_gate", "ffn_gate_inp_shexp"},
    {"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
    {"mlp.shared_expert.up_proj", "ffn_up_shexp"},
    {"mlp.shared_expert.down_proj", "ffn_down_shexp"},

    // Gemma 4's.
    {"pre_feedforward_layernorm", "ffn_norm"},
    {"pre_feedforward_layernorm_2", "pre_ffw_norm_2"},
    {"post_feedforward_layernorm", "post_ffw_norm"},
    {"post_feedforward_layernorm_1", "post_ffw_norm_1"},
    {"post_feedforward_layernorm_2", "post_ffw_norm_2"},
    {"router.proj", "ffn_gate_inp"},
    {"router.scale", "ffn_gate_inp", ".scale"},
    {"router.per_expert_scale", "ffn_down_exps", ".scale"},
    {"layer_scalar", "layer_output_scale", ".weight"},
    {"per_layer_input_gate", "inp_gate"},
    {"per_layer_projection", "proj"},
    {"post_per_layer_input_norm", "post_norm"},
});

constexpr auto expert_renamings = std::to_array<Renaming>({
    {"gate_proj", "ffn_gate_exps"},
    {"up_proj", "ffn_up_exps"},
    {"down_proj", "ffn_down_exps"},
});

/// Takes `<list>.<index>.` off the front of a name, if it is there.
std::optional<uint32_t> take_index(std::string_view& name, std::string_view list) {
  if (!name.starts_with(list) || name.size() == list.size()) return std::nullopt;
  uint32_t index = 0;
  const auto [end, failure] = std::from_chars(name.begin() + list.size() + 1, name.end(), index);
  if (failure != std::errc() || end == name.end()) return std::nullopt;
  name = {end + 1, name.end()};
  return index;
}

/// Whether the norm before the MLP, which transformers calls `post_attention_layernorm`, keeps that name.
bool has_post_attention_norm(const ModelConfig& config) {
  constexpr std::array families{"gemma4", "gpt_oss", "qwen3_5", "qwen3_5_moe"};
  return std::ranges::contains(families, config.family);
}

}  // namespace

std::string GgufName::text() const {
  return layer ? fmt::format("blk.{}.{}{}", *layer, module, suffix) : fmt::format("{}{}", module, suffix);
}

std::optional<GgufName> gguf_name_of(std::string_view name, const ModelConfig& config) {
  GgufName result{.layer = take_index(name, "model.layers")};
  result.expert = take_index(name, config.names.experts);
  for (const std::string_view suffix : {".weight", ".bias"}) {
    if (name.ends_with(suffix)) result.suffix = suffix;
  }
  name.remove_suffix(result.suffix.size());

  std::span<const Renaming> renamings = model_renamings;
  if (result.layer) renamings = layer_renamings;
  if (result.expert) renamings = expert_renamings;
  const auto renaming = std::ranges::find(renamings, name, &Renaming::from);
  if (renaming == renamings.end()) return std::nullopt;
  result.module = renaming->to;
  if (result.suffix.empty()) result.suffix = renaming->suffix;
  if (result.module == "post_attention_norm" && !has_post_attention_norm(config)) result.module = "ffn_norm";
  return result;
}

}  // namespace reprise

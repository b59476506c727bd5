// Translates a GGUF file's metadata back into the config.json that it was converted from, so that one reader
// for each family serves both formats.

#include "gpu/model/config/gguf_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "gpu/model/config/gguf_translation.hpp"
#include "gpu/model/loaders/tensor_file.hpp"
#include "schema/limits.hpp"
#include "schema/util/json.hpp"

namespace reprise {
namespace {

/// What every architecture states, and its own keys depend on.
struct GgufSizes {
  uint32_t vocabulary = 0;
  uint32_t layers = 0;
  uint32_t query_heads = 0;
  uint32_t head_size = 0;
};

uint32_t vocabulary_of(const GgufParts& parts) {
  constexpr std::string_view embedding = "token_embd.weight";
  const GgufHeader* part = parts.part_with(embedding);
  if (part == nullptr) throw parts.first().invalid(fmt::format("tensor {} is missing", in_quotes(embedding)));
  return part->tensors().at(embedding).shape.front();
}

GgufSizes translate_sizes(GgufTranslation& gguf) {
  GgufSizes sizes{.vocabulary = vocabulary_of(gguf.parts())};
  gguf.json().field("vocab_size", sizes.vocabulary);
  gguf.json().field("tie_word_embeddings", !gguf.has_tensor("output.weight"));
  gguf.copy_count("max_position_embeddings", "context_length");
  const GgufValue epsilon = gguf.at("attention.layer_norm_rms_epsilon");
  gguf.field("rms_norm_eps", epsilon).value(epsilon.as_number());

  // The last blocks may be there to predict further tokens, and are no part of the model proper.
  sizes.layers = gguf.at("block_count").as_uint32(1, limits::model_layers);
  if (const auto extra = gguf.find("nextn_predict_layers"))
    sizes.layers -= extra->as_uint32(0, sizes.layers - 1);
  gguf.json().field("num_hidden_layers", sizes.layers);

  sizes.query_heads = gguf.copy_count("num_attention_heads", "attention.head_count");
  sizes.head_size = gguf.copy_count("hidden_size", "embedding_length") / sizes.query_heads;
  sizes.head_size = gguf.copy_count("head_dim", "attention.key_length", sizes.head_size);
  gguf.require("attention.value_length", sizes.head_size);
  return sizes;
}

void refuse_gguf_variants(GgufTranslation& gguf) {
  if (const auto causal = gguf.find("attention.causal"); causal && !causal->as_bool())
    throw causal->invalid("is false, which is not supported");
  if (const auto pooling = gguf.find("pooling_type"); pooling && pooling->as_int() > 0)
    throw pooling->invalid("is set: embedding and reranking models are not supported");
  // Converters write these whether or not the model has a use for them.
  for (const auto* key :
       {"vocab_size", "tensor_data_layout", "attention.layer_norm_epsilon", "feed_forward_length",
        "expert_feed_forward_length", "rope.scaling.finetuned", "rope.scaling.original_context_length"})
    gguf.find(key);
}

/// `truncates` is the family's own way, for files that do not say.
void translate_yarn(GgufTranslation& gguf, bool truncates) {
  gguf.json().field("rope_type", "yarn");
  const GgufValue factor = gguf.at("rope.scaling.factor");
  gguf.field("factor", factor).value(factor.as_number());
  gguf.copy_number("original_max_position_embeddings", "rope.scaling.original_context_length");
  gguf.copy_number("attention_factor", "rope.scaling.yarn_attn_factor");
  gguf.copy_number("beta_fast", "rope.scaling.yarn_beta_fast");
  gguf.copy_number("beta_slow", "rope.scaling.yarn_beta_slow");
  gguf.require("rope.scaling.yarn_ext_factor", 1);
  const auto truncate = gguf.find("rope.scaling.yarn_truncate");
  gguf.json().field("truncate", truncate ? truncate->as_bool() : truncates);
}

void translate_rope_base(GgufTranslation& gguf, std::string_view key) {
  if (gguf.find(key)) return gguf.copy_number("rope_theta", key);
  gguf.json().field("rope_theta", 10'000);
}

void translate_rope(GgufTranslation& gguf, bool yarn_truncates) {
  gguf.require("rope.scaling.attn_factor", 1);
  gguf.json().key("rope_parameters").object([&] {
    translate_rope_base(gguf, "rope.freq_base");
    const auto type = gguf.find("rope.scaling.type");
    if (type && type->as_string() == "yarn") return translate_yarn(gguf, yarn_truncates);
    const auto factor =
        gguf.find("rope.scaling.factor").or_else([&] { return gguf.find("rope.scale_linear"); });
    if (type && type->as_string() == "none") return;
    if (type && type->as_string() != "linear")
      throw type->invalid(
          fmt::format("is {}, which is not supported (only yarn)", in_quotes(type->as_string())));
    if (factor && factor->as_number() != 0 && factor->as_number() != 1)
      throw factor->invalid("asks for linear scaling of RoPE, which is not supported");
  });
}

/// For the families whose attention layers all have the same heads and RoPE.
void translate_attention(GgufTranslation& gguf, const GgufSizes& sizes, bool yarn_truncates = true) {
  gguf.copy_count("num_key_value_heads", "attention.head_count_kv", sizes.query_heads);
  translate_rope(gguf, yarn_truncates);
}

void translate_experts(GgufTranslation& gguf, std::string_view active_name, std::string_view size_name) {
  gguf.copy_count("num_experts", "expert_count");
  gguf.copy_count(active_name, "expert_used_count");
  gguf.copy_count(size_name, "expert_feed_forward_length");
  gguf.json().field("norm_topk_prob", true);
  constexpr double softmax = 1;
  gguf.require("expert_gating_func", softmax);
}

/// From a flag for each layer. The layers that it does not mark have full attention.
void translate_layer_types(GgufTranslation& gguf, const GgufSizes& sizes, std::string_view key,
                           std::string_view marked_type) {
  gguf.field("layer_types", gguf.at(key)).array([&] {
    for (const GgufValue& flag : gguf.for_each_layer(key, sizes.layers))
      gguf.json().value(flag.as_bool() ? marked_type : "full_attention");
  });
}

void translate_dense(GgufTranslation& gguf, const GgufSizes& sizes) {
  translate_attention(gguf, sizes);
  gguf.copy_count("intermediate_size", "feed_forward_length");
  gguf.json().field("mlp_bias", gguf.has_tensor("blk.0.ffn_down.bias"));
}

void translate_llama(GgufTranslation& gguf, const GgufSizes& sizes) {
  if (const auto experts = gguf.find("expert_count"); experts && experts->as_int() > 0)
    throw experts->invalid("is set: Mixtral and other Llama models with experts are not supported");
  translate_dense(gguf, sizes);
}

void translate_smollm3(GgufTranslation& gguf, const GgufSizes& sizes) {
  translate_dense(gguf, sizes);
  if (!gguf.find("attention.rope_pattern")) return;
  gguf.json().key("no_rope_layers").array([&] {
    for (const GgufValue& is_rotated : gguf.for_each_layer("attention.rope_pattern", sizes.layers))
      gguf.json().value(is_rotated.as_bool() ? 1 : 0);
  });
}

void translate_qwen3_moe(GgufTranslation& gguf, const GgufSizes& sizes) {
  translate_attention(gguf, sizes);
  translate_experts(gguf, "num_experts_per_tok", "moe_intermediate_size");
}

void translate_qwen3_5_mixers(GgufTranslation& gguf, const GgufSizes& sizes) {
  const GgufValue rotated = gguf.at("rope.dimension_count");
  // The half keeps the reader's product from rounding down to one less.
  gguf.field("partial_rotary_factor", rotated)
      .value(std::min(1.0, (rotated.as_uint32(1, sizes.head_size) + 0.5) / sizes.head_size));
  // A text token has the same position in every section.
  gguf.find("rope.dimension_sections");

  gguf.copy_count("linear_conv_kernel_dim", "ssm.conv_kernel");
  gguf.copy_count("linear_key_head_dim", "ssm.state_size");
  gguf.copy_count("linear_num_key_heads", "ssm.group_count");
  const uint32_t value_heads = gguf.copy_count("linear_num_value_heads", "ssm.time_step_rank");
  const GgufValue value_size = gguf.at("ssm.inner_size");
  if (value_size.as_uint32() % value_heads != 0)
    throw value_size.invalid(fmt::format("must be a multiple of the {} value heads", value_heads));
  gguf.field("linear_value_head_dim", value_size).value(value_size.as_uint32() / value_heads);

  gguf.copy_number("full_attention_interval", "full_attention_interval");
  if (gguf.find("attention.recurrent_layers"))
    translate_layer_types(gguf, sizes, "attention.recurrent_layers", "linear_attention");
}

void translate_qwen3_5(GgufTranslation& gguf, const GgufSizes& sizes) {
  translate_dense(gguf, sizes);
  translate_qwen3_5_mixers(gguf, sizes);
}

void translate_qwen3_5_moe(GgufTranslation& gguf, const GgufSizes& sizes) {
  translate_qwen3_moe(gguf, sizes);
  translate_qwen3_5_mixers(gguf, sizes);
  gguf.copy_count("shared_expert_intermediate_size", "expert_shared_feed_forward_length");
}

void translate_gpt_oss(GgufTranslation& gguf, const GgufSizes& sizes) {
  translate_attention(gguf, sizes, /*yarn_truncates=*/false);
  translate_experts(gguf, "num_experts_per_tok", "intermediate_size");
  gguf.copy_count("sliding_window", "attention.sliding_window");
}

void translate_gemma4_attention(GgufTranslation& gguf, const GgufSizes& sizes) {
  constexpr std::string_view pattern = "attention.sliding_window_pattern";
  translate_layer_types(gguf, sizes, pattern, "sliding_attention");
  gguf.copy_count("sliding_window", "attention.sliding_window");
  gguf.copy_number("num_kv_shared_layers", "attention.shared_kv_layers");

  const uint32_t sliding_head_size = gguf.at("attention.key_length_swa").as_uint32(1);
  gguf.require("attention.value_length_swa", sliding_head_size);
  gguf.require("rope.dimension_count_swa", sliding_head_size);
  const std::vector<GgufValue> is_sliding = gguf.for_each_layer(pattern, sizes.layers);
  const std::vector<GgufValue> kv_heads = gguf.for_each_layer("attention.head_count_kv", sizes.layers);
  gguf.field("per_layer_config", kv_heads.front()).object([&] {
    for (uint32_t layer = 0; layer < sizes.layers; ++layer) {
      gguf.json().key(std::to_string(layer)).object([&] {
        gguf.json().field("head_dim", is_sliding[layer].as_bool() ? sliding_head_size : sizes.head_size);
        gguf.field("num_key_value_heads", kv_heads[layer]).value(kv_heads[layer].as_uint32(1));
      });
    }
  });

  const auto first_full = std::ranges::find(is_sliding, false, &GgufValue::as_bool) - is_sliding.begin();
  gguf.json().field("attention_k_eq_v",
                    gguf.has_tensor(fmt::format("blk.{}.attn_k.weight", first_full)) &&
                        !gguf.has_tensor(fmt::format("blk.{}.attn_v.weight", first_full)));

  if (!gguf.has_tensor(gguf_rope_divisors))
    throw gguf.parts().first().invalid(fmt::format("tensor {} is missing", in_quotes(gguf_rope_divisors)));
  gguf.json().key("rope_parameters").object([&] {
    gguf.json().key("full_attention").object([&] { translate_rope_base(gguf, "rope.freq_base"); });
    gguf.json().key("sliding_attention").object([&] { translate_rope_base(gguf, "rope.freq_base_swa"); });
  });
}

void translate_gemma4(GgufTranslation& gguf, const GgufSizes& sizes) {
  translate_gemma4_attention(gguf, sizes);
  const std::vector<GgufValue> mlp_sizes = gguf.for_each_layer("feed_forward_length", sizes.layers);
  gguf.field("intermediate_size", mlp_sizes.front()).value(mlp_sizes.front().as_uint32());
  gguf.json().field("use_double_wide_mlp", mlp_sizes.back().as_uint32() != mlp_sizes.front().as_uint32());

  const GgufValue embedding_size = gguf.at("embedding_length_per_layer_input");
  gguf.field("hidden_size_per_layer_input", embedding_size).value(embedding_size.as_uint32());
  gguf.json().field("vocab_size_per_layer_input", sizes.vocabulary);
  if (const auto cap = gguf.find("final_logit_softcapping"); cap && cap->as_number() != 0)
    gguf.field("final_logit_softcapping", *cap).value(cap->as_number());

  if (!gguf.has_tensor("blk.0.ffn_gate_inp.weight")) return;
  gguf.json().field("enable_moe_block", true);
  translate_experts(gguf, "top_k_experts", "moe_intermediate_size");
}

struct GgufArchitecture {
  std::string_view name;
  std::string_view model_type;
  void (*translate)(GgufTranslation& gguf, const GgufSizes& sizes);
  bool has_partial_rope = false;
};

/// Mistral's files say `llama`, and have no sliding window.
constexpr auto gguf_architectures = std::to_array<GgufArchitecture>({
    {"gemma4", "gemma4", translate_gemma4},
    {"gpt-oss", "gpt_oss", translate_gpt_oss},
    {"llama", "llama", translate_llama},
    {"qwen2", "qwen2", translate_dense},
    {"qwen3", "qwen3", translate_dense},
    {"qwen35", "qwen3_5", translate_qwen3_5, true},
    {"qwen35moe", "qwen3_5_moe", translate_qwen3_5_moe, true},
    {"qwen3moe", "qwen3_moe", translate_qwen3_moe},
    {"smollm3", "smollm3", translate_smollm3},
});

const GgufArchitecture& architecture_of(const GgufHeader& header) {
  const GgufValue name = header.at("general.architecture");
  const auto* found = std::ranges::find(gguf_architectures, name.as_string(), &GgufArchitecture::name);
  if (found != gguf_architectures.end()) return *found;
  throw name.invalid(
      fmt::format("is {}, which is not supported (only {})", in_quotes(name.as_string()),
                  fmt::join(gguf_architectures | std::views::transform(&GgufArchitecture::name), ", ")));
}

/// The converter changes some of the weights in ways that the forward pass must know of.
void adapt_to_gguf_weights(const GgufParts& parts, ModelConfig& config) {
  config.zero_centered_norms = false;
  config.names.interleaved_experts = false;
  for (LayerSpec& layer : config.layers) {
    if (auto* delta_net = std::get_if<DeltaNetSpec>(&layer.mixer)) {
      delta_net->value_heads_grouped = false;
      delta_net->log_decay_rates = false;
    }
  }
  for (const GgufHeader& part : parts.headers()) {
    for (const auto& [name, info] : part.tensors()) config.is_quantized |= is_quantized(info.type);
  }
}

/// Each frequency is divided by its entry in a tensor. That of Gemma 4 is for its layers of full attention.
void divide_rope_frequencies(const GgufHeader& part, ModelConfig& config) {
  const size_t index =
      config.ropes.size() == 1 ? 0 : config.attention(config.layers.size() - 1).rope.value_or(0);
  std::vector<float>& frequencies = config.ropes[index].frequencies;
  const GgufTensorInfo& info = part.tensors().at(gguf_rope_divisors);
  TensorFile file(part.source());
  std::vector<float> divisors(frequencies.size());
  if (info.type != ElementType::f32 || info.bytes != std::span(divisors).size_bytes())
    throw file.invalid(gguf_rope_divisors, fmt::format("must be {} values of type F32", divisors.size()));
  file.read(info.offset, std::as_writable_bytes(std::span(divisors)));

  constexpr float min_divisor = 1e-6F;
  // The converter stops a plane with 1e30, which would leave slow subnormal numbers in its place.
  constexpr float stopping_divisor = 1e20F;
  for (size_t plane = 0; plane < divisors.size(); ++plane) {
    if (std::isnan(divisors[plane]) || divisors[plane] < min_divisor)
      throw file.invalid(gguf_rope_divisors, "has a value that is not positive");
    frequencies[plane] = divisors[plane] < stopping_divisor ? frequencies[plane] / divisors[plane] : 0;
  }
}

}  // namespace

ModelConfig config_from_gguf_headers(const GgufParts& parts) {
  const GgufArchitecture& architecture = architecture_of(parts.first());
  GgufTranslation gguf(parts, architecture.name);
  refuse_gguf_variants(gguf);
  gguf.json().object([&] {
    gguf.json().field("model_type", architecture.model_type);
    gguf.json().field("attention_bias", gguf.has_tensor("blk.0.attn_output.bias"));
    const GgufSizes sizes = translate_sizes(gguf);
    architecture.translate(gguf, sizes);
    if (!architecture.has_partial_rope) gguf.require("rope.dimension_count", sizes.head_size);
  });
  gguf.refuse_unread_keys();

  ModelConfig config;
  try {
    config = ModelConfig::from_json(JsonDocument(gguf.json().text()).root());
  } catch (const Error& error) {
    throw gguf.in_gguf_terms(error);
  }
  adapt_to_gguf_weights(parts, config);
  return config;
}

ModelConfig load_gguf_config(const GgufParts& parts) {
  ModelConfig config = config_from_gguf_headers(parts);
  if (const GgufHeader* part = parts.part_with(gguf_rope_divisors)) divide_rope_frequencies(*part, config);
  return config;
}

}  // namespace reprise

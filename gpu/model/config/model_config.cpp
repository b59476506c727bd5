#include "gpu/model/config/model_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "gpu/model/config/config_json.hpp"
#include "gpu/model/config/rope.hpp"
#include "gpu/model/families/registry.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

using namespace config_json;

const ModelFamily& family_of(Json root) {
  const Json type = root.at("model_type");
  const auto* family = std::ranges::find(families::all, type.as_string(), &ModelFamily::model_type);
  if (family == families::all.end()) {
    throw unsupported(type, fmt::to_string(fmt::join(
                                families::all | std::views::transform(&ModelFamily::model_type), ", ")));
  }
  if (const auto architectures = root.find("architectures")) {
    for (const Json name : architectures->items()) {
      if (name.as_string() != family->architecture) throw unsupported(name, family->architecture);
    }
  }
  return *family;
}

void refuse_variants(Json root) {
  if (const auto quantization = root.find("quantization_config")) {
    if (const auto method = quantization->find("quant_method")) {
      throw unsupported(*method, "bf16, f16 and f32 weights");
    }
  }
  for (const auto* key : {"quantization_config", "quantization"}) {
    if (const auto value = root.find(key)) throw value->invalid("is set: quantized models are not supported");
  }
  for (const auto* key : {"num_experts", "num_local_experts", "n_routed_experts"}) {
    if (const auto experts = root.find(key); experts && experts->as_int() > 0) {
      throw experts->invalid("is set: mixtures of experts are not supported");
    }
  }
  if (const auto causal = root.find("is_causal"); causal && !causal->as_bool())
    throw causal->invalid("is false: only causal attention is supported");
  if (const auto activation = root.find("hidden_act")) {
    if (activation->as_string() != "silu" && activation->as_string() != "swish") {
      throw unsupported(*activation, "silu");
    }
  }
}

void read_heads(Json root, const ModelFamily& family, ModelConfig& config) {
  const Json heads = root.at("num_attention_heads");
  config.query_heads = heads.as_uint32(1, limits::model_heads);
  config.kv_heads =
      is_null_in(root, "num_key_value_heads")
          ? config.query_heads
          : count_in(root, "num_key_value_heads", family.default_kv_heads.value_or(config.query_heads));
  if (config.query_heads % config.kv_heads != 0) {
    throw heads.invalid(fmt::format("must be a multiple of num_key_value_heads, {}", config.kv_heads));
  }
  config.head_size =
      count_in(root, "head_dim", family.default_head_size.value_or(config.hidden_size / config.query_heads));
  if (config.head_size == 0 || config.head_size % 2 != 0 || config.head_size > limits::model_head_size) {
    throw root.invalid(fmt::format("has a head_dim of {}; it must be even, and from 2 to {}",
                                   config.head_size, limits::model_head_size));
  }
}

}  // namespace

ModelConfig ModelConfig::load(const std::filesystem::path& folder) {
  const auto document = JsonDocument::load(folder / "config.json");
  const Json root = document.root();
  const ModelFamily& family = family_of(root);
  refuse_variants(root);

  ModelConfig config;
  config.family = family.model_type;
  config.vocabulary_size = root.at("vocab_size").as_uint32(1, limits::model_vocabulary_size);
  config.layers = root.at("num_hidden_layers").as_uint32(1, limits::model_layers);
  config.hidden_size = root.at("hidden_size").as_uint32(1, limits::model_width);
  config.mlp_size = root.at("intermediate_size").as_uint32(1, limits::model_width);
  read_heads(root, family, config);
  config.context_tokens = std::min(count_in(root, "max_position_embeddings", family.default_context_tokens),
                                   limits::model_context_tokens);

  const auto epsilon = root.find("rms_norm_eps");
  config.norm_epsilon = static_cast<float>(epsilon ? epsilon->as_number(1e-30, 1) : 1e-6);
  config.rope_frequencies = rope_frequencies_of(root, config.head_size);

  config.tied_head = flag_in(root, "tie_word_embeddings");
  family.configure(root, config);
  return config;
}

std::string ModelConfig::describe() const {
  return fmt::format("{} vocabulary={} layers={} hidden={} mlp={} heads={}/{}x{} epsilon={} rope={} flags={}",
                     family, vocabulary_size, layers, hidden_size, mlp_size, query_heads, kv_heads, head_size,
                     norm_epsilon, rope_frequencies,
                     std::array{qkv_bias, output_bias, mlp_bias, head_norms, tied_head});
}

}  // namespace reprise

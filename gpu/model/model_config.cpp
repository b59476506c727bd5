#include "gpu/model/model_config.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "schema/limits.hpp"
#include "schema/util/json.hpp"

namespace reprise {
namespace {

/// A family, with what transformers assumes of it where config.json is silent.
struct Family {
  std::string_view name;
  std::string_view architecture;
  uint32_t context_tokens;
  std::optional<uint32_t> kv_heads;
  std::optional<uint32_t> head_size;
};

constexpr std::array families{
    Family{"llama", "LlamaForCausalLM", 2048, {}, {}},
    Family{"mistral", "MistralForCausalLM", 131072, 8, {}},
    Family{"qwen2", "Qwen2ForCausalLM", 32768, 32, {}},
    Family{"qwen3", "Qwen3ForCausalLM", 32768, 32, 128},
};

Error unsupported(Json value, std::string_view supported) {
  return value.invalid(
      fmt::format("is {}, which is not supported (only {})", in_quotes(value.as_string()), supported));
}

bool flag_in(Json object, std::string_view key) {
  const auto value = object.find(key);
  return value && value->as_bool();
}

uint32_t count_in(Json object, std::string_view key, uint32_t otherwise,
                  uint32_t most = std::numeric_limits<uint32_t>::max()) {
  const auto value = object.find(key);
  return value ? value->as_uint32(1, most) : otherwise;
}

/// Whether `key` is spelt out as null, which switches off what its absence leaves at a default.
bool is_null_in(Json object, std::string_view key) {
  return std::ranges::any_of(object.members(), [&](const auto& member) {
    return member.first == key && member.second.is(Json::Type::null);
  });
}

const Family& family_of(Json root) {
  const Json type = root.at("model_type");
  const auto* family = std::ranges::find(families, type.as_string(), &Family::name);
  if (family == families.end()) throw unsupported(type, "llama, mistral, qwen2 and qwen3");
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

bool has_sliding_layers(Json root, const ModelConfig& config) {
  if (config.family == "llama") return false;
  if (config.family == "mistral") return true;
  const bool enabled = flag_in(root, "use_sliding_window");
  if (const auto types = root.find("layer_types")) {
    bool sliding = false;
    for (const Json type : types->items()) {
      if (type.as_string() == "full_attention") continue;
      if (type.as_string() != "sliding_attention") throw unsupported(type, "full and sliding attention");
      sliding = true;
    }
    return enabled && sliding;
  }
  const auto full_layers = root.find("max_window_layers");
  return enabled && (full_layers ? full_layers->as_uint32() : 28) < config.layers;
}

uint32_t context_of(Json root, const Family& family, const ModelConfig& config) {
  const uint32_t context = std::min(count_in(root, "max_position_embeddings", family.context_tokens),
                                    limits::model_context_tokens);
  if (!has_sliding_layers(root, config) || is_null_in(root, "sliding_window")) return context;
  return std::min(context, count_in(root, "sliding_window", 4096));
}

/// Slows the planes that turn less than `low_freq_factor` times in the original context, keeps those that
/// turn more than `high_freq_factor` times, and blends between them.
void scale_as_llama3(Json rope, std::vector<float>& frequencies) {
  const double factor = rope.at("factor").as_number(1, 1e6);
  const double low = rope.at("low_freq_factor").as_number(0, 1e6);
  const double high = rope.at("high_freq_factor").as_number(low, 1e6);
  const double original_context = rope.at("original_max_position_embeddings").as_uint32(1);
  for (float& frequency : frequencies) {
    const double turns = original_context * frequency / (2 * std::numbers::pi);
    if (turns >= high) continue;
    const double kept = turns > low ? (turns - low) / (high - low) : 0;
    frequency = static_cast<float>(frequency * (kept + (1 - kept) / factor));
  }
}

std::vector<float> rope_frequencies_of(Json root, uint32_t head_size) {
  // Older files have `rope_scaling` beside `rope_theta`; newer ones have all in `rope_parameters`.
  std::optional<Json> rope = root.find("rope_scaling");
  if (!rope || rope->members().empty()) rope = root.find("rope_parameters");
  const auto setting = [&](std::string_view key) {
    const auto inner = rope ? rope->find(key) : std::nullopt;
    return inner ? inner : root.find(key);
  };
  if (const auto share = setting("partial_rotary_factor"); share && share->as_number() != 1) {
    throw share->invalid("is not 1: partial rope is not supported");
  }

  const auto theta = setting("rope_theta");
  const double base = theta ? theta->as_number(1, 1e30) : 10000;
  std::vector<float> frequencies(head_size / 2);
  for (size_t plane = 0; plane < frequencies.size(); ++plane) {
    frequencies[plane] = 1 / static_cast<float>(std::pow(base, 2 * static_cast<double>(plane) / head_size));
  }

  const auto type = setting("rope_type").or_else([&] { return rope ? rope->find("type") : std::nullopt; });
  if (!rope || !type || type->as_string() == "default") return frequencies;
  if (type->as_string() != "llama3") throw unsupported(*type, "default and llama3");
  scale_as_llama3(*rope, frequencies);
  return frequencies;
}

void read_heads(Json root, const Family& family, ModelConfig& config) {
  const Json heads = root.at("num_attention_heads");
  config.query_heads = heads.as_uint32(1, limits::model_heads);
  config.kv_heads = is_null_in(root, "num_key_value_heads")
                        ? config.query_heads
                        : count_in(root, "num_key_value_heads", family.kv_heads.value_or(config.query_heads));
  if (config.query_heads % config.kv_heads != 0) {
    throw heads.invalid(fmt::format("must be a multiple of num_key_value_heads, {}", config.kv_heads));
  }
  config.head_size =
      count_in(root, "head_dim", family.head_size.value_or(config.hidden_size / config.query_heads));
  if (config.head_size == 0 || config.head_size % 2 != 0 || config.head_size > limits::model_head_size) {
    throw root.invalid(fmt::format("has a head_dim of {}; it must be even, and from 2 to {}",
                                   config.head_size, limits::model_head_size));
  }
}

}  // namespace

ModelConfig ModelConfig::load(const std::filesystem::path& folder) {
  const auto document = JsonDocument::load(folder / "config.json");
  const Json root = document.root();
  const Family& family = family_of(root);
  refuse_variants(root);

  ModelConfig config;
  config.family = family.name;
  config.vocabulary_size = root.at("vocab_size").as_uint32(1, limits::model_vocabulary_size);
  config.layers = root.at("num_hidden_layers").as_uint32(1, limits::model_layers);
  config.hidden_size = root.at("hidden_size").as_uint32(1, limits::model_width);
  config.mlp_size = root.at("intermediate_size").as_uint32(1, limits::model_width);
  read_heads(root, family, config);
  config.context_tokens = context_of(root, family, config);

  const auto epsilon = root.find("rms_norm_eps");
  config.norm_epsilon = static_cast<float>(epsilon ? epsilon->as_number(1e-30, 1) : 1e-6);
  config.rope_frequencies = rope_frequencies_of(root, config.head_size);

  config.output_bias = (family.name == "llama" || family.name == "qwen3") && flag_in(root, "attention_bias");
  config.qkv_bias = config.output_bias || family.name == "qwen2";
  config.mlp_bias = family.name == "llama" && flag_in(root, "mlp_bias");
  config.head_norms = family.name == "qwen3";
  config.tied_head = flag_in(root, "tie_word_embeddings");
  return config;
}

std::string ModelConfig::describe() const {
  return fmt::format("{} vocabulary={} layers={} hidden={} mlp={} heads={}/{}x{} epsilon={} rope={} flags={}",
                     family, vocabulary_size, layers, hidden_size, mlp_size, query_heads, kv_heads, head_size,
                     norm_epsilon, rope_frequencies,
                     std::array{qkv_bias, output_bias, mlp_bias, head_norms, tied_head});
}

}  // namespace reprise

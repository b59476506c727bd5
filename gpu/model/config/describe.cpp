// What a `ModelConfig` says of itself. The structured bindings stop compiling when a field is added, so that
// none is left out of a format id.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "gpu/model/config/model_config.hpp"

namespace reprise {
namespace {

/// Unlike fmt's own spelling of an optional, this cannot change with its version.
template <class Number>
std::string spell(const std::optional<Number>& number) {
  return number ? fmt::to_string(*number) : "none";
}

std::string spell(const AttentionSpec& spec) {
  const auto& [query_heads, kv_heads, head_size, window, rope, shared_kv_layer, qkv_bias, output_bias,
               head_norms, value_norm, keys_as_values, scaled_scores, sinks, output_gate] = spec;
  return fmt::format("attention={}/{}x{} window={} rope={} kv={} flags={}", query_heads, kv_heads, head_size,
                     spell(window), spell(rope), spell(shared_kv_layer),
                     std::array{qkv_bias, output_bias, head_norms, value_norm, keys_as_values, scaled_scores,
                                sinks, output_gate});
}

std::string spell(const DeltaNetSpec& spec) {
  const auto& [key_heads, value_heads, key_head_size, value_head_size, taps, value_heads_grouped,
               log_decay_rates] = spec;
  return fmt::format("delta_net={}x{}/{}x{} taps={}{}{}", key_heads, key_head_size, value_heads,
                     value_head_size, taps, value_heads_grouped ? "" : " ungrouped",
                     log_decay_rates ? "" : " rates");
}

std::string spell(const MlpSpec& spec) {
  const auto& [size, bias] = spec;
  return fmt::format("mlp={} bias={}", size, bias);
}

std::string spell(const ExpertsSpec& spec) {
  const auto& [count, active, mlp, renormalize, shared_size] = spec;
  return fmt::format("experts={}/{} {} renormalize={} shared={}", active, count, spell(mlp), renormalize,
                     spell(shared_size));
}

std::string spell(const LayerSpec& spec) {
  const auto& [mixer, mlp, experts] = spec;
  return fmt::format("{} {} {}", std::visit([](const auto& kind) { return spell(kind); }, mixer),
                     mlp ? spell(*mlp) : "", experts ? spell(*experts) : "");
}

std::string spell_each_layer(const ModelConfig& config) {
  const auto& [family, vocabulary_size, context_tokens, hidden_size, layers, ropes, norm_epsilon,
               zero_centered_norms, sandwich_norms, activation, embedding_scale, layer_embedding_size,
               tied_head, logit_cap, names, is_quantized, fp8_block] = config;
  std::string text = fmt::format(
      "{} vocabulary={} hidden={} epsilon={} activation={} embedding={}+{} cap={} flags={}", family,
      vocabulary_size, hidden_size, norm_epsilon, static_cast<int>(activation), embedding_scale,
      layer_embedding_size, spell(logit_cap), std::array{zero_centered_norms, sandwich_norms, tied_head});
  if (names.interleaved_experts) text += " deinterleaved";
  for (const auto& [frequencies, amplitude] : ropes)
    text += fmt::format(" rope={}x{}", frequencies, amplitude);
  for (const LayerSpec& layer : layers) text += fmt::format(" ({})", spell(layer));
  return text;
}

/// Stored blocks are addressed by this text, so it must not change.
std::string spell_without_extensions(const ModelConfig& config) {
  const AttentionSpec& attention = config.attention(0);
  const MlpSpec mlp = config.layers.front().mlp.value_or(MlpSpec{});
  return fmt::format("{} vocabulary={} layers={} hidden={} mlp={} heads={}/{}x{} epsilon={} rope={} flags={}",
                     config.family, config.vocabulary_size, config.layers.size(), config.hidden_size,
                     mlp.size, attention.query_heads, attention.kv_heads, attention.head_size,
                     config.norm_epsilon, config.ropes.front().frequencies,
                     std::array{attention.qkv_bias, attention.output_bias, mlp.bias, attention.head_norms,
                                config.tied_head});
}

}  // namespace

std::vector<std::string_view> ModelConfig::extensions() const {
  std::vector<std::string_view> found;
  const auto note = [&](bool present, std::string_view name) {
    if (present && !std::ranges::contains(found, name)) found.push_back(name);
  };
  for (const LayerSpec& layer : layers) {
    note(layer.delta_net() != nullptr, "gated DeltaNet layers");
    note(layer.experts.has_value(), "experts");
    const AttentionSpec* spec = layer.attention();
    if (spec == nullptr) continue;
    note(spec->window.has_value(), "sliding windows");
    note(!spec->rope, "layers without RoPE");
    note(spec->rope && 2 * ropes[*spec->rope].frequencies.size() < spec->head_size, "partial RoPE");
    note(spec->rope && ropes[*spec->rope].amplitude != 1, "YaRN");
    note(spec->shared_kv_layer.has_value(), "layers that share KV");
    note(spec->value_norm || spec->keys_as_values, "normalised values");
    note(!spec->scaled_scores, "unscaled attention scores");
    note(spec->sinks, "attention sinks");
    note(spec->output_gate, "gated attention");
  }
  note(zero_centered_norms, "zero-centred norms");
  note(sandwich_norms, "sandwich norms");
  note(activation != Activation::silu, "an activation other than SiLU");
  note(embedding_scale != 1, "scaled embeddings");
  note(layer_embedding_size > 0, "per-layer embeddings");
  note(logit_cap.has_value(), "soft-capped logits");
  note(found.empty() && std::ranges::count(layers, layers.front()) != std::ssize(layers),
       "layers of different shapes");
  return found;
}

std::string ModelConfig::describe() const {
  std::string text = extensions().empty() ? spell_without_extensions(*this) : spell_each_layer(*this);
  if (fp8_block) text += fmt::format(" fp8={}x{}", fp8_block->rows, fp8_block->columns);
  return text;
}

}  // namespace reprise

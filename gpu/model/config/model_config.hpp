#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/model/config/layer_spec.hpp"

namespace reprise {

class Json;

/// Rotary position embedding. It rotates a head's first `2 * frequencies.size()` dimensions.
struct Rope {
  /// Radians for each position, for each plane, with any scaling applied.
  std::vector<float> frequencies;
  /// Multiplies the rotated dimensions: YaRN's attention factor.
  float amplitude = 1;
};

/// How an MLP combines its gate and up projections.
enum class Activation {
  silu,
  gelu_tanh,
  /// gpt-oss's SwiGLU, whose gates and values are clamped at `swiglu_limit`.
  clamped_swiglu,
};

inline constexpr float swiglu_limit = 7;

/// The tensor names that differ among families, within a layer.
struct TensorNames {
  std::string_view mlp_norm = "post_attention_layernorm";
  std::string_view router = "mlp.gate";
  std::string_view experts = "mlp.experts";
  /// Whether fused expert weights have a row for each input, not for each output.
  bool transposed_experts = false;
  /// Whether fused experts alternate their gate and up outputs.
  bool interleaved_experts = false;
};

/// The FP8 weights that share a scale, unless there is one for each row or for the whole matrix.
struct ScaleBlock {
  uint32_t rows = 128;
  uint32_t columns = 128;

  bool operator==(const ScaleBlock&) const = default;
};

/// A model's config.json, reduced to what the forward pass needs. The families differ only in these fields.
struct ModelConfig {
  /// The `model_type` of a family in gpu/model/families/.
  std::string family;
  uint32_t vocabulary_size = 0;
  uint32_t context_tokens = 0;
  uint32_t hidden_size = 0;
  std::vector<LayerSpec> layers;
  std::vector<Rope> ropes;

  float norm_epsilon = 0;
  /// Whether a norm's gains are stored less 1. A DeltaNet's own norm never is.
  bool zero_centered_norms = false;
  /// Whether each block's output is normalised too, and each layer's output scaled.
  bool sandwich_norms = false;
  Activation activation = Activation::silu;

  float embedding_scale = 1;
  /// The width of the embedding that each layer gets for itself, or 0.
  uint32_t layer_embedding_size = 0;
  /// Whether the LM head is tied to the embedding matrix.
  bool tied_head = false;
  /// If set, logits become `cap * tanh(logit / cap)`.
  std::optional<float> logit_cap;

  TensorNames names;
  /// Whether any of the weights are.
  bool is_quantized = false;
  /// Set for FP8 safetensors.
  std::optional<ScaleBlock> fp8_block;

  /// Reads a folder's config.json or a GGUF file's metadata, and no weights. Throws an `Error` that names
  /// what is wrong or unsupported.
  static ModelConfig load(const std::filesystem::path& model);
  static ModelConfig from_json(Json root);

  /// `layer` is an attention layer.
  const AttentionSpec& attention(size_t layer) const { return std::get<AttentionSpec>(layers[layer].mixer); }

  /// The largest `measure(layer)`.
  uint32_t largest(const auto& measure) const {
    uint32_t most = 0;
    for (const LayerSpec& layer : layers) most = std::max<uint32_t>(most, measure(layer));
    return most;
  }

  /// The share of a layer's experts that one token uses, or 0 if no layer has any.
  double expert_share() const {
    const auto layer =
        std::ranges::find_if(layers, [](const LayerSpec& each) { return each.experts.has_value(); });
    return layer == layers.end() ? 0 : 1.0 * layer->experts->active / layer->experts->count;
  }

  /// Names what the model has beyond identical Llama-style layers, with or without biases and QK norm.
  std::vector<std::string_view> extensions() const;
  /// Spells out every field that bears on a block's bytes, for a format id.
  std::string describe() const;
};

}  // namespace reprise

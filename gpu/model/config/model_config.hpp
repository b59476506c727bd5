#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace reprise {

/// A model's config.json, reduced to what the forward pass needs. The families differ only in these fields.
struct ModelConfig {
  /// The `model_type` of a family in gpu/model/families/.
  std::string family;
  uint32_t vocabulary_size = 0;
  /// Capped at the sliding window, if the model uses one: within it, attention is full.
  uint32_t context_tokens = 0;

  uint32_t layers = 0;
  uint32_t hidden_size = 0;
  uint32_t mlp_size = 0;
  uint32_t query_heads = 0;
  uint32_t kv_heads = 0;
  uint32_t head_size = 0;

  float norm_epsilon = 0;
  /// Radians for each position, for each of a head's `head_size / 2` planes, with any scaling applied.
  std::vector<float> rope_frequencies;

  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  /// Whether each head's query and key is normalised (QK norm).
  bool head_norms = false;
  /// Whether the LM head is tied to the embedding matrix.
  bool tied_head = false;

  /// Reads `folder/config.json` and nothing else. Throws an `Error` that names what is wrong or unsupported.
  static ModelConfig load(const std::filesystem::path& folder);

  uint32_t query_size() const { return query_heads * head_size; }
  uint32_t kv_size() const { return kv_heads * head_size; }
  uint32_t qkv_size() const { return query_size() + 2 * kv_size(); }

  /// Spells out every field that bears on a block's bytes, for a format id.
  std::string describe() const;
};

}  // namespace reprise

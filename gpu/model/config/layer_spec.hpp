#pragma once

#include <cstdint>
#include <optional>
#include <variant>

namespace reprise {

/// Softmax attention. A row of its input projection holds queries, keys, values and then the output gate.
struct AttentionSpec {
  uint32_t query_heads = 0;
  uint32_t kv_heads = 0;
  uint32_t head_size = 0;
  /// How many positions a token attends to, its own included. Unset for full attention.
  std::optional<uint32_t> window;
  /// An index into `ModelConfig::ropes`. Unset if the layer is not rotated.
  std::optional<uint32_t> rope;
  /// The earlier layer whose KV this one reads. It then projects only queries, and stores nothing.
  std::optional<uint32_t> shared_kv_layer;

  bool qkv_bias = false;
  bool output_bias = false;
  /// Whether each head's query and key is normalised (QK norm).
  bool head_norms = false;
  /// Whether each head's value is normalised, without gains.
  bool value_norm = false;
  /// Whether the values are the keys as they were projected. They are then normalised.
  bool keys_as_values = false;
  /// Whether scores are divided by the root of `head_size`.
  bool scaled_scores = true;
  /// Whether each head's softmax has one more, learned score, with a value of zero.
  bool sinks = false;
  /// Whether the result is multiplied by the sigmoid of a projected gate.
  bool output_gate = false;

  uint32_t query_size() const { return query_heads * head_size; }
  uint32_t kv_size() const { return kv_heads * head_size; }
  uint32_t qkv_size() const { return query_size() + 2 * kv_size(); }
  uint32_t projected_size() const { return qkv_size() + (output_gate ? query_size() : 0); }

  bool operator==(const AttentionSpec&) const = default;
};

/// Gated DeltaNet, a linear attention whose state is a matrix for each value head. A row of its input
/// projection holds queries, keys and values, which pass through a causal convolution, and then the output
/// gate and each value head's write strength (beta) and time step.
struct DeltaNetSpec {
  uint32_t key_heads = 0;
  uint32_t value_heads = 0;
  uint32_t key_head_size = 0;
  uint32_t value_head_size = 0;
  uint32_t convolution_taps = 0;
  /// Whether the value heads of one key head are neighbours. Otherwise the key heads take turns, as in GGUF.
  bool value_heads_grouped = true;
  /// Whether the weights hold the logarithms of the decay rates, or the rates.
  bool log_decay_rates = true;

  uint32_t key_head_of(uint32_t value_head) const {
    return value_heads_grouped ? value_head / (value_heads / key_heads) : value_head % key_heads;
  }
  uint32_t key_size() const { return key_heads * key_head_size; }
  uint32_t value_size() const { return value_heads * value_head_size; }
  uint32_t qkv_size() const { return 2 * key_size() + value_size(); }
  uint32_t beta_column() const { return qkv_size() + value_size(); }
  uint32_t time_step_column() const { return beta_column() + value_heads; }
  uint32_t projected_size() const { return time_step_column() + value_heads; }

  bool operator==(const DeltaNetSpec&) const = default;
};

/// A gated MLP.
struct MlpSpec {
  uint32_t size = 0;
  bool bias = false;

  bool operator==(const MlpSpec&) const = default;
};

/// A mixture of experts. A token's weights are the softmax of its router logits, cut to the `active` largest.
struct ExpertsSpec {
  uint32_t count = 0;
  uint32_t active = 0;
  MlpSpec mlp;
  /// Whether the chosen weights are scaled to add up to 1.
  bool renormalize = true;
  /// The size of one more expert that every token uses, weighted by the sigmoid of one more router logit.
  std::optional<uint32_t> shared_size;

  uint32_t count_with_shared() const { return count + (shared_size ? 1 : 0); }

  bool operator==(const ExpertsSpec&) const = default;
};

/// One decoder layer: a token mixer, and then an MLP, experts, or both side by side.
struct LayerSpec {
  std::variant<AttentionSpec, DeltaNetSpec> mixer;
  std::optional<MlpSpec> mlp;
  std::optional<ExpertsSpec> experts;

  /// Each is null if the mixer is of the other kind.
  const AttentionSpec* attention() const { return std::get_if<AttentionSpec>(&mixer); }
  AttentionSpec* attention() { return std::get_if<AttentionSpec>(&mixer); }
  const DeltaNetSpec* delta_net() const { return std::get_if<DeltaNetSpec>(&mixer); }

  /// Whether the layer writes to the cache.
  bool is_cached() const { return attention() == nullptr || !attention()->shared_kv_layer; }

  bool operator==(const LayerSpec&) const = default;
};

}  // namespace reprise

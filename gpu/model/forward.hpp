#pragma once

#include <concepts>
#include <cstdint>

#include "gpu/engine.hpp"
#include "gpu/model/model_config.hpp"
#include "gpu/model/token_batch.hpp"
#include "gpu/model/weights.hpp"

namespace reprise {

template <class Device>
using WeightsOn = ModelWeights<typename Device::Matrix, typename Device::Vector>;

/// The least that a buffer needs. Those that only feed a product can do with 16 bits.
enum class Precision { half, full };

/// The kernels that a device supplies. Each works on all the current rows, and may merely be queued.
/// A row's result must not depend on the other rows' values.
template <class Device>
concept ForwardDevice =
    requires(Device& device, Device::Activations& in, Device::Activations& out, const Device::Matrix& matrix,
             const Device::Vector& gains, const TokenBatch& batch, uint32_t layer,
             const WeightsOn<Device>::HeadNorms& head_norms) {
      { device.allocate(uint32_t{}, uint32_t{}, Precision{}) } -> std::same_as<typename Device::Activations>;
      // Makes the batch's rows current, and looks up their tokens.
      device.embed(batch, matrix, out);
      device.normalize(in, gains, out);
      device.multiply(in, matrix, out);
      device.multiply_add(in, matrix, out);
      // On rows of queries, keys and values. Only `attend` sees their results, so they may be fused.
      device.normalize_heads(head_norms, out);
      device.rotate_and_store(layer, out);
      device.attend(layer, in, out);
      // Replaces the first half of each row by silu(first half) * second half.
      device.gate(out);
      // Drops the rows that are not sampled, from the current ones and from both arguments.
      device.keep_sampled(batch, in, out);
    };

/// The forward pass of every family on every device, with the buffers that it needs.
template <ForwardDevice Device>
class ForwardPass {
 public:
  using Activations = Device::Activations;

  ForwardPass(Device& device, const ModelConfig& config, const EngineInfo& engine)
      : device_(device),
        hidden_(device.allocate(engine.step_tokens, config.hidden_size, Precision::full)),
        normed_(device.allocate(engine.step_tokens, config.hidden_size, Precision::half)),
        qkv_(device.allocate(engine.step_tokens, config.qkv_size(), Precision::full)),
        attended_(device.allocate(engine.step_tokens, config.query_size(), Precision::half)),
        gate_up_(device.allocate(engine.step_tokens, 2 * config.mlp_size, Precision::half)),
        logits_(device.allocate(engine.step_samples, config.vocabulary_size, Precision::full)) {}

  /// Writes the batch's KV to its pages, and gives a row of logits for each of its samples.
  Activations& run(const WeightsOn<Device>& weights, const TokenBatch& batch) {
    device_.embed(batch, weights.embedding, hidden_);
    for (uint32_t index = 0; index < weights.layers.size(); ++index) {
      const auto& layer = weights.layers[index];
      device_.normalize(hidden_, layer.attention_norm, normed_);
      device_.multiply(normed_, layer.qkv, qkv_);
      if (layer.head_norms) device_.normalize_heads(*layer.head_norms, qkv_);
      device_.rotate_and_store(index, qkv_);
      // Once the last KV is stored, only the logits are left to compute.
      if (index + 1 == weights.layers.size()) device_.keep_sampled(batch, hidden_, qkv_);
      device_.attend(index, qkv_, attended_);
      device_.multiply_add(attended_, layer.attention_output, hidden_);

      device_.normalize(hidden_, layer.mlp_norm, normed_);
      device_.multiply(normed_, layer.gate_up, gate_up_);
      device_.gate(gate_up_);
      device_.multiply_add(gate_up_, layer.down, hidden_);
    }
    device_.normalize(hidden_, weights.final_norm, normed_);
    device_.multiply(normed_, weights.head(), logits_);
    return logits_;
  }

  /// For a device that replays what `run` queued.
  const Activations& logits() const { return logits_; }

 private:
  Device& device_;
  Activations hidden_;
  Activations normed_;
  Activations qkv_;
  Activations attended_;
  Activations gate_up_;
  Activations logits_;
};

}  // namespace reprise

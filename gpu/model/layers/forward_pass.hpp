#pragma once

#include "gpu/model/layers/forward_device.hpp"

namespace reprise {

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

#pragma once

#include <concepts>

#include "gpu/model/layers/token_batch.hpp"
#include "gpu/model/loaders/weights.hpp"

namespace reprise {

template <class Device>
using WeightsOn = ModelWeights<typename Device::Matrix, typename Device::Vector>;

/// The minimum precision that a buffer needs. Those that only feed a matrix product can do with 16 bits.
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

}  // namespace reprise

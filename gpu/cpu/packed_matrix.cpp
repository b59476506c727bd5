#include "gpu/cpu/packed_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "gpu/model/loaders/tensor_file.hpp"

namespace reprise::cpu {
namespace {

size_t padded_outputs(const StackedTensors& stack) {
  size_t outputs = 0;
  for (const Tensor& tensor : stack.weights) outputs += tensor.rows;
  return round_up(outputs, panel_columns);
}

}  // namespace

size_t PackedMatrix::bytes_for(const StackedTensors& stack) {
  const size_t padded_inputs = round_up(stack.weights.front().columns, group_inputs);
  return padded_outputs(stack) * (padded_inputs * sizeof(int16_t) + 2 * sizeof(float)) +
         padded_inputs * sizeof(float);
}

PackedMatrix::PackedMatrix(const StackedTensors& stack, TensorSource& source, const Kernels& kernels,
                           std::byte* storage)
    : inputs_(stack.weights.front().columns),
      panels_(padded_outputs(stack) / panel_columns),
      integers_(reinterpret_cast<int16_t*>(storage)),
      scales_(reinterpret_cast<float*>(panel_of(panels_ * panel_columns))),
      biases_(scales_ + panels_ * panel_columns),
      input_factors_(biases_ + panels_ * panel_columns) {
  find_input_factors(stack, source, kernels);
  std::vector<float> inverses(inputs_);
  for (size_t i = 0; i < inputs_; ++i) inverses[i] = 1 / input_factors_[i];

  size_t output = 0;
  for (const Tensor& tensor : stack.weights) {
    source.read_rows(tensor, [&](std::span<const float> weights) {
      scales_[output] =
          kernels.pack_weights(weights, inverses.data(), panel_of(output), output % panel_columns);
      ++output;
    });
  }
  float* bias = biases_;
  for (const Tensor& tensor : stack.biases) {
    source.read_rows(tensor, [&](std::span<const float> row) { bias = std::ranges::copy(row, bias).out; });
  }
}

void PackedMatrix::find_input_factors(const StackedTensors& stack, TensorSource& source,
                                      const Kernels& kernels) {
  // Shares, not squares, so that a few outputs with large weights do not decide for all.
  std::vector<float> shares(inputs_);
  for (const Tensor& tensor : stack.weights) {
    source.read_rows(tensor, [&](std::span<const float> weights) {
      if (!kernels.add_input_shares(weights, shares.data()))
        throw tensor.file->invalid(tensor.name, "has values that are too large");
    });
  }
  const float even_share = static_cast<float>(panels_ * panel_columns) / static_cast<float>(inputs_);
  constexpr float min_factor = 1e-6F;
  for (size_t i = 0; i < inputs_; ++i)
    input_factors_[i] = std::max(std::sqrt(shares[i] / even_share), min_factor);
}

void PackedMatrix::add_weights_of(size_t output, float* sums) const {
  const int16_t* panel = panel_of(output);
  const float scale = scales_[output];
  for (size_t i = 0; i < inputs_; ++i) {
    sums[i] += static_cast<float>(panel[panel_index(i, output % panel_columns)]) * scale * input_factors_[i];
  }
}

}  // namespace reprise::cpu

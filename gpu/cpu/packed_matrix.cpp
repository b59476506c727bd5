#include "gpu/cpu/packed_matrix.hpp"

#include <algorithm>
#include <cmath>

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
  return padded_outputs(stack) * (padded_inputs * sizeof(int16_t) + 2 * sizeof(float));
}

PackedMatrix::PackedMatrix(const StackedTensors& stack, Checkpoint& checkpoint, const Kernels& kernels,
                           std::byte* room)
    : inputs_(stack.weights.front().columns),
      panels_(padded_outputs(stack) / panel_columns),
      integers_(reinterpret_cast<int16_t*>(room)),
      scales_(reinterpret_cast<float*>(panel_of(panels_ * panel_columns))),
      biases_(scales_ + panels_ * panel_columns) {
  size_t output = 0;
  for (const Tensor& tensor : stack.weights) {
    checkpoint.read_rows(tensor, [&](std::span<const float> weights) {
      scales_[output] = kernels.pack_weights(weights, panel_of(output), output % panel_columns);
      if (!std::isfinite(scales_[output]))
        throw tensor.file->invalid(tensor.name, "has values too large to square");
      ++output;
    });
  }
  float* bias = biases_;
  for (const Tensor& tensor : stack.biases) {
    checkpoint.read_rows(tensor,
                         [&](std::span<const float> row) { bias = std::ranges::copy(row, bias).out; });
  }
}

void PackedMatrix::unpack(size_t output, float* into) const {
  const int16_t* panel = panel_of(output);
  const float scale = scales_[output];
  for (size_t i = 0; i < inputs_; ++i) {
    into[i] = static_cast<float>(panel[panel_index(i, output % panel_columns)]) * scale;
  }
}

}  // namespace reprise::cpu

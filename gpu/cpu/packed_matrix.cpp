#include "gpu/cpu/packed_matrix.hpp"

#include <cmath>

namespace reprise::cpu {

PackedMatrix::PackedMatrix(const StackedTensors& stack, Checkpoint& checkpoint, const Kernels& kernels)
    : inputs_(stack.weights.front().columns) {
  size_t outputs = 0;
  for (const Tensor& tensor : stack.weights) outputs += tensor.rows;
  scales_.resize(round_up(outputs, panel_columns));
  integers_ = Memory(panels() * panel_elements() * sizeof(int16_t));

  size_t output = 0;
  for (const Tensor& tensor : stack.weights) {
    checkpoint.read_rows(tensor, [&](std::span<const float> weights) {
      scales_[output] = kernels.pack_weights(weights, panel_of(output), output % panel_columns);
      if (!std::isfinite(scales_[output]))
        throw tensor.file->invalid(tensor.name, "has values too large to square");
      ++output;
    });
  }
  for (const Tensor& tensor : stack.biases) {
    checkpoint.read_rows(tensor, [&](std::span<const float> biases) {
      biases_.insert(biases_.end(), biases.begin(), biases.end());
    });
  }
  biases_.resize(scales_.size());
}

void PackedMatrix::unpack(size_t output, float* into) const {
  const int16_t* panel = panel_of(output);
  const float scale = scales_[output];
  for (size_t i = 0; i < inputs_; ++i) {
    into[i] = static_cast<float>(panel[panel_index(i, output % panel_columns)]) * scale;
  }
}

}  // namespace reprise::cpu

#pragma once

#include <cstddef>
#include <vector>

#include "gpu/cpu/kernels.hpp"
#include "gpu/cpu/memory.hpp"
#include "gpu/model/weights.hpp"

namespace reprise::cpu {

/// A linear map as the kernels read it: 16-bit integers in panels, with a scale and a bias for each output.
class PackedMatrix {
 public:
  PackedMatrix(const StackedTensors& stack, Checkpoint& checkpoint, const Kernels& kernels);

  size_t inputs() const { return inputs_; }
  size_t panels() const { return scales_.size() / panel_columns; }
  size_t bytes() const { return integers_.bytes() + (scales_.size() + biases_.size()) * sizeof(float); }
  MatrixView view() const { return {integers_.as<int16_t>(), scales_.data(), biases_.data(), groups()}; }

  /// Writes the weights of one output. This lets one matrix be both the embedding and the head.
  void unpack(size_t output, float* into) const;

 private:
  size_t groups() const { return divide_up(inputs_, group_inputs); }
  size_t panel_elements() const { return groups() * group_inputs * panel_columns; }
  int16_t* panel_of(size_t output) const {
    return integers_.as<int16_t>() + output / panel_columns * panel_elements();
  }

  size_t inputs_;
  Memory integers_;
  std::vector<float> scales_;
  std::vector<float> biases_;
};

}  // namespace reprise::cpu

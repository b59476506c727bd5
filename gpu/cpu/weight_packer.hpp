#pragma once

#include <cstddef>
#include <variant>
#include <vector>

#include "gpu/cpu/cpu_model.hpp"

namespace reprise::cpu {

/// Reads a model's weights into the form that the kernels take, on several threads.
class WeightPacker {
 public:
  /// Finds any missing or misshapen tensor before the first is read. Both arguments outlive the packer.
  WeightPacker(const ModelConfig& config, TensorSource& source);

  size_t matrix_bytes() const { return matrix_bytes_; }
  size_t vector_bytes() const { return vector_bytes_; }

  /// `storage` is zeroed, and has `matrix_bytes`. If several tensors are damaged, the error is for the first.
  CpuModel::PackedWeights pack(const Kernels& kernels, std::byte* storage) const;

 private:
  /// A matrix or a vector, in the order in which a `WeightLoader` asks for them.
  struct Item {
    std::variant<StackedTensors, Tensor> tensors;
    TensorReader* reader;
    size_t offset;
  };

  const ModelConfig& config_;
  TensorSource& source_;
  std::vector<Item> items_;
  size_t matrix_bytes_ = 0;
  size_t vector_bytes_ = 0;
};

}  // namespace reprise::cpu

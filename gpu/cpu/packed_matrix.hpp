#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "gpu/cpu/kernels.hpp"
#include "gpu/model/loaders/tensor_reader.hpp"

namespace reprise::cpu {

/// A linear map as the kernels read it. Its tensors may be of several types, and each run of one type is a
/// part. Quantized weights keep their values. Floats become 16-bit integers, with a scale for each output.
class PackedMatrix {
 public:
  /// The bytes that the packed stack takes, a whole number of cache lines.
  static size_t bytes_for(const StackedTensors& stack);
  /// `storage` is zeroed, and outlives the matrix.
  PackedMatrix(const StackedTensors& stack, TensorReader& reader, const Kernels& kernels, std::byte* storage);

  size_t inputs() const { return parts_.front().inputs; }
  std::span<const MatrixView> parts() const { return parts_; }

 private:
  std::vector<MatrixView> parts_;
};

}  // namespace reprise::cpu

#pragma once

#include <functional>
#include <span>
#include <vector>

#include "gpu/model/loaders/quantization.hpp"
#include "gpu/model/loaders/tensor.hpp"

namespace reprise {

/// Reads the values of a `TensorSource`'s tensors, for one thread.
class TensorReader {
 public:
  using TakeRow = std::function<void(std::span<const float>)>;
  using TakeQuantizedRow = std::function<void(const QuantizedRow&)>;

  virtual ~TensorReader() = default;

  /// Hands over each row in turn. Unless the tensor is transposed, it holds little of it at a time.
  void read_rows(const Tensor& tensor, const TakeRow& take);
  /// All the rows, end to end.
  std::vector<float> read(const Tensor& tensor);

  /// Hands over each row of a quantized tensor that is not transposed, without its factor and addend.
  virtual void read_quantized_rows(const Tensor& tensor, const TakeQuantizedRow& take) = 0;

 private:
  /// `tensor` is not transposed, and its factor and addend are left to the caller.
  virtual void read_stored_rows(const Tensor& tensor, const TakeRow& take) = 0;
};

}  // namespace reprise

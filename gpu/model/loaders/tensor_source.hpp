#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "gpu/model/loaders/quantization.hpp"
#include "gpu/model/loaders/tensor.hpp"

namespace reprise {

/// The interface through which a model's weights are read.
class TensorSource {
 public:
  using TakeRow = std::function<void(std::span<const float>)>;
  using TakeQuantizedRow = std::function<void(const QuantizedRow&)>;

  virtual ~TensorSource() = default;

  /// Tells apart the ways in which checkpoints of one family are laid out.
  virtual bool contains(const std::string& name) const = 0;
  /// Throws an `Error` unless the source has the tensor, in this shape.
  virtual Tensor find(const std::string& name, const std::vector<uint32_t>& shape) = 0;

  /// Hands over each row in turn. Unless the tensor is transposed, it holds little of it at a time.
  void read_rows(const Tensor& tensor, const TakeRow& take);
  /// All the rows, end to end.
  std::vector<float> read(const Tensor& tensor);

  /// Hands over each row of a quantized tensor that is not transposed, without its factor and addend.
  virtual void read_quantized_rows(const Tensor& tensor, const TakeQuantizedRow& take) = 0;

  /// Identifies the values of all the tensors read so far.
  virtual std::string digest() const = 0;
  /// The source's name in error messages.
  virtual std::string origin() const = 0;

 private:
  /// `tensor` is not transposed, and its factor and addend are left to the caller.
  virtual void read_stored_rows(const Tensor& tensor, const TakeRow& take) = 0;
};

}  // namespace reprise

#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "gpu/model/loaders/safetensors.hpp"

namespace reprise {

/// The interface through which a model's weights are read.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  /// `shape` has one or two dimensions.
  virtual Tensor find(const std::string& name, const std::vector<uint32_t>& shape) = 0;
  /// Hands over each row in turn, holding little of the tensor at a time.
  virtual void read_rows(const Tensor& tensor, const std::function<void(std::span<const float>)>& take) = 0;

  /// Identifies the values of all the tensors read so far.
  virtual std::string digest() const = 0;
  /// The source's name in error messages.
  virtual std::string origin() const = 0;
};

}  // namespace reprise

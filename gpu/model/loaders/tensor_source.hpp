#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "gpu/model/loaders/safetensors.hpp"

namespace reprise {

/// Where a model's weights come from.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  /// `shape` has one or two dimensions.
  virtual Tensor find(const std::string& name, const std::vector<uint32_t>& shape) = 0;
  /// Hands over each row in turn, holding little of the tensor at a time.
  virtual void read_rows(const Tensor& tensor, const std::function<void(std::span<const float>)>& take) = 0;

  /// Stands for the values of all that was read.
  virtual std::string digest() const = 0;
  /// What to call it in a message.
  virtual std::string origin() const = 0;
};

}  // namespace reprise

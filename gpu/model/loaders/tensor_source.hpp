#pragma once

#include <string>
#include <vector>

#include "gpu/model/loaders/tensor_reader.hpp"

namespace reprise {

/// The interface through which a model's weights are read.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  /// Tells apart the ways in which checkpoints of one family are laid out.
  virtual bool contains(const std::string& name) const = 0;
  /// Throws an `Error` unless the source has the tensor, in this shape.
  virtual Tensor find(const std::string& name, const std::vector<uint32_t>& shape) = 0;

  /// The source owns it. Different readers may read at the same time.
  virtual TensorReader& new_reader() = 0;

  /// Identifies the values that the readers have read, in the order in which the readers were made.
  virtual std::string digest() const = 0;
  /// The source's name in error messages.
  virtual std::string origin() const = 0;
};

}  // namespace reprise

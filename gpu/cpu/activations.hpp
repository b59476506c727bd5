#pragma once

#include <cstddef>
#include <span>

#include "gpu/cpu/layout.hpp"
#include "gpu/cpu/memory.hpp"

namespace reprise::cpu {

/// A matrix of float activations. Each row is padded to whole panels.
class Activations {
 public:
  // An odd number of cache lines from row to row spreads a column over all the cache's sets.
  Activations(size_t rows, size_t columns)
      : columns_(columns),
        stride_((divide_up(columns, panel_columns) | 1) * panel_columns),
        memory_(rows * stride_ * sizeof(float)) {}

  std::span<float> row(size_t index) { return {memory_.as<float>() + index * stride_, columns_}; }
  std::span<const float> row(size_t index) const { return {memory_.as<float>() + index * stride_, columns_}; }
  size_t stride() const { return stride_; }

 private:
  size_t columns_;
  size_t stride_;
  Memory memory_;
};

}  // namespace reprise::cpu

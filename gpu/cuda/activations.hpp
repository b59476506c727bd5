#pragma once

#include <type_traits>

#include "gpu/cuda/runtime.hpp"
#include "gpu/model/layers/forward_device.hpp"
#include "schema/error.hpp"

namespace reprise::cuda {

/// Rows of f32 or of bf16 on the GPU. Nothing writes to their padding but zeros.
class Activations {
 public:
  Activations(const Stream& stream, uint32_t rows, uint32_t columns, Precision precision)
      : precision_(precision),
        columns_(columns),
        stride_(round_up(columns, pack_elements)),
        memory_(Place::device,
                size_t{rows} * stride_ * (precision == Precision::full ? sizeof(float) : sizeof(Bf16))) {
    stream.zero(memory_);
  }

  template <class Element>
  Rows<Element> first(uint32_t rows) const {
    ensure(std::is_same_v<Element, Bf16> == (precision_ == Precision::half), "a kernel gets its own type");
    return {memory_.as<Element>(), rows, columns_, stride_};
  }

  /// Calls `use` with the first rows, in whichever type they have.
  auto visit(uint32_t rows, const auto& use) const {
    return precision_ == Precision::full ? use(first<float>(rows)) : use(first<Bf16>(rows));
  }

 private:
  Precision precision_;
  uint32_t columns_;
  uint32_t stride_;
  Buffer memory_;
};

}  // namespace reprise::cuda

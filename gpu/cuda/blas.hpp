#pragma once

#include <memory>

#include "gpu/cuda/runtime.hpp"

struct cublasContext;

namespace reprise::cuda {

/// Matrix products by cuBLAS, summed in f32. The library is loaded on first use, so that the program starts
/// where there is none.
class Blas {
 public:
  /// Throws an `Error` if the library is missing.
  static void load();

  explicit Blas(const Stream& stream);

  /// `output = input * transposed(weights) + beta * output`. `Element` is `float` or `Bf16`.
  template <class Element>
  void multiply(Rows<Bf16> input, Rows<Bf16> weights, float beta, Rows<Element> output) const;

 private:
  /// Without an explicit workspace, each CUDA graph would allocate its own.
  Buffer workspace_;
  std::unique_ptr<cublasContext, void (*)(cublasContext*)> handle_{nullptr, nullptr};
};

}  // namespace reprise::cuda

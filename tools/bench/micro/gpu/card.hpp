#pragma once

#include "gpu/cuda/runtime.hpp"

namespace reprise::bench {

/// The current GPU's peak rates, per second.
struct CardRates {
  /// Measured on a product of square bf16 matrices.
  double flops = 0;
  /// Read plus written, in a copy within the GPU.
  double memory_bytes = 0;
  double to_host_bytes = 0;
  double to_device_bytes = 0;
};

CardRates measure_card(uint32_t matrix_side);

/// Device memory full of random bf16 numbers near 1, as a card multiplies zeros faster.
cuda::Buffer random_device_buffer(size_t bytes);

}  // namespace reprise::bench

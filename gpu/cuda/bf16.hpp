#pragma once

#include <bit>
#include <cstdint>

#include "gpu/cuda/kernels/kernels.hpp"

namespace reprise::cuda {

/// Rounds to nearest, ties to even, as the GPU does. `value` is not NaN.
constexpr Bf16 to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return static_cast<Bf16>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

constexpr float to_float(Bf16 value) {
  return std::bit_cast<float>(static_cast<uint32_t>(value) << 16);
}

}  // namespace reprise::cuda

#pragma once

#include <cstdint>

namespace reprise {

/// The size of each number in a stored key or value, unless 8 bits are asked for.
inline constexpr uint32_t default_kv_bits = 16;

constexpr bool is_valid_kv_bits(int64_t bits) {
  return bits == 8 || bits == 16;
}

}  // namespace reprise

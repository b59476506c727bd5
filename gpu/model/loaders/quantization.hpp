#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "gpu/model/loaders/element_type.hpp"

namespace reprise {

/// The numbers that a weight's code stands for.
enum class Codebook {
  /// The code less its zero point.
  integers,
  signed_bytes,
  iq4,
  e2m1,
  e4m3,
};

inline constexpr std::array<int8_t, 16> iq4_values{-127, -104, -83, -65, -49, -35, -22, -10,
                                                   1,    13,   25,  38,  53,  69,  89,  113};
/// Doubled, which makes them whole. Their scale is halved.
inline constexpr std::array<int8_t, 16> e2m1_values{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

enum class ScaleType { f16, e8m0, f32 };

/// What every quantized type comes to, however its file arranges the bits. A weight is
///
///     scale * sub_scale * codebook[code] - minimum * sub_minimum
///
/// A group of weights shares a scale and a minimum, and a block within it shares the two small integers.
struct Quantization {
  /// `type` is quantized.
  static Quantization of(ElementType type);

  uint32_t code_bits = 4;
  Codebook codebook = Codebook::integers;
  uint32_t zero_point = 0;

  uint32_t group_size = 32;
  ScaleType scale_type = ScaleType::f16;
  /// They are f16.
  bool has_minimums = false;

  uint32_t block_size = 32;
  /// 0 if all sub-scales and sub-minimums are 1. Those of 6 bits are unsigned, and those of 8 signed.
  uint32_t sub_scale_bits = 0;

  size_t group_blocks() const { return group_size / block_size; }
  /// A group's sub-scales and sub-minimums together.
  size_t group_sub_scales() const {
    return sub_scale_bits == 0 ? 0 : group_blocks() * (has_minimums ? 2 : 1);
  }
  /// Its entry in the codebook.
  float value_of(uint8_t code) const;
  float scale_of(uint32_t bits) const;

  bool operator==(const Quantization&) const = default;
};

/// One row of a quantized tensor, padded with codes of 0 to whole groups.
struct QuantizedRow {
  QuantizedRow(const Quantization& how, size_t columns);

  /// Writes the row's first weights.
  void dequantize(std::span<float> into) const;
  /// Whether every weight is a number that a product can take.
  bool is_finite() const;

  Quantization quantization;
  std::vector<uint8_t> codes;
  /// The bits of each group's.
  std::vector<uint32_t> scales;
  std::vector<uint16_t> minimums;
  /// For each group, its blocks' sub-scales and then their sub-minimums.
  std::vector<int8_t> sub_scales;
};

}  // namespace reprise

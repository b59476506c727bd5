#pragma once

#include <cstddef>
#include <numeric>
#include <optional>

#include "gpu/cpu/layout.hpp"
#include "gpu/model/loaders/quantization.hpp"

/// How the weights of linear maps lie in memory.
namespace reprise::cpu {

inline constexpr size_t line_bytes = 64;

/// Values of `bits` each, for all the columns of a panel. Unpacked they are a byte each, in cache lines.
/// Packed, each run of lines becomes a line for the low nibbles of each two, and then one line for the top
/// bits of all. So shifts and masks alone unpack a vector, whatever its width.
struct BitPlanes {
  constexpr size_t run_lines() const { return 8 / std::gcd<size_t>(bits, 8); }
  constexpr size_t bytes(size_t values_per_column) const {
    return values_per_column * panel_columns * bits / 8;
  }

  size_t bits;
};

/// What a quantized weight is multiplied as: the narrowest type that holds it exactly.
enum class Operand {
  /// Up to 6 bits, which leaves room to add products of bytes in 16 bits.
  int8,
  int16,
  f32,
};

/// A panel of quantized weights is a series of groups. Each has, for all 16 columns: the scales, the
/// minimums, the sub-scales, and then the codes of each block.
struct QuantizedLayout {
  explicit QuantizedLayout(const Quantization& how)
      : operand(how.codebook == Codebook::e4m3                        ? Operand::f32
                : how.codebook == Codebook::iq4 || how.code_bits == 8 ? Operand::int16
                                                                      : Operand::int8),
        scale_bytes(how.scale_type == ScaleType::e8m0  ? 1
                    : how.scale_type == ScaleType::f16 ? 2
                                                       : 4),
        minimums_offset(panel_columns * scale_bytes),
        sub_scales_offset(minimums_offset + (how.has_minimums ? panel_columns * sizeof(uint16_t) : 0)),
        codes_offset(sub_scales_offset + BitPlanes{how.sub_scale_bits}.bytes(how.group_sub_scales())),
        group_bytes(codes_offset + BitPlanes{how.code_bits}.bytes(how.group_size)),
        group_size(how.group_size) {}

  /// A column's codes are together for as many terms as fill 32 bits when they are multiplied.
  size_t word_terms() const { return operand == Operand::int8 ? 4 : operand == Operand::int16 ? 2 : 1; }
  size_t groups(size_t inputs) const { return divide_up(inputs, group_size); }
  size_t panel_bytes(size_t inputs) const { return groups(inputs) * group_bytes; }

  Operand operand;
  size_t scale_bytes;
  size_t minimums_offset;
  size_t sub_scales_offset;
  size_t codes_offset;
  size_t group_bytes;
  size_t group_size;
};

/// Consecutive outputs of a linear map, whose weights are all of one type. The outputs are padded to whole
/// panels, and the inputs to whole groups.
struct MatrixView {
  size_t panel_count() const { return divide_up(outputs, panel_columns); }
  size_t panel_bytes() const {
    return quantization ? QuantizedLayout(*quantization).panel_bytes(inputs)
                        : round_up(inputs, group_inputs) * panel_columns * sizeof(int16_t);
  }

  size_t inputs = 0;
  size_t first_output = 0;
  size_t outputs = 0;
  const std::byte* panels = nullptr;
  /// One for each output, or null.
  const float* biases = nullptr;

  /// If it is not set, the weights are 16-bit integers.
  std::optional<Quantization> quantization;
  /// Multiplies quantized weights.
  float factor = 1;
  /// Multiply 16-bit weights: one for each output, and one for each input.
  const float* scales = nullptr;
  const float* input_factors = nullptr;
};

}  // namespace reprise::cpu

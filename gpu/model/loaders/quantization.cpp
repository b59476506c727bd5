#include "gpu/model/loaders/quantization.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "schema/error.hpp"

namespace reprise {
namespace {

float from_half(uint16_t bits) {
  float value = 0;
  return widen(ElementType::f16, reinterpret_cast<const std::byte*>(&bits), {&value, 1}) ? value : NAN;
}

float from_e4m3(uint8_t code) {
  // These bits are an f16 with the same sign and mantissa, and an exponent that is lower by 8.
  return from_half(static_cast<uint16_t>((code & 0x80) << 8 | (code & 0x7f) << 7)) * 256;
}

/// Whether any has all the bits of `mask`.
template <class Bits>
bool any_has(const std::vector<Bits>& values, Bits mask) {
  Bits found = 0;
  for (const Bits bits : values) found |= static_cast<Bits>((bits & mask) == mask);
  return found != 0;
}

}  // namespace

Quantization Quantization::of(ElementType type) {
  using enum ElementType;
  switch (type) {
    case q4_0:
      return {.zero_point = 8};
    case q4_1:
      return {.has_minimums = true};
    case q5_0:
      return {.code_bits = 5, .zero_point = 16};
    case q5_1:
      return {.code_bits = 5, .has_minimums = true};
    case q8_0:
      return {.code_bits = 8, .codebook = Codebook::signed_bytes};
    case q4_k:
      return {.group_size = 256, .has_minimums = true, .sub_scale_bits = 6};
    case q5_k:
      return {.code_bits = 5, .group_size = 256, .has_minimums = true, .sub_scale_bits = 6};
    case q6_k:
      return {.code_bits = 6, .zero_point = 32, .group_size = 256, .block_size = 16, .sub_scale_bits = 8};
    case iq4_nl:
      return {.codebook = Codebook::iq4};
    case iq4_xs:
      return {.codebook = Codebook::iq4, .group_size = 256, .sub_scale_bits = 8};
    case mxfp4:
    case gguf_mxfp4:
      return {.codebook = Codebook::e2m1, .scale_type = ScaleType::e8m0};
    default:
      ensure(type == fp8, "only a quantized type has a quantization");
      return {.code_bits = 8, .codebook = Codebook::e4m3, .group_size = 128, .scale_type = ScaleType::f32};
  }
}

float Quantization::value_of(uint8_t code) const {
  if (codebook == Codebook::signed_bytes) return static_cast<int8_t>(code);
  if (codebook == Codebook::iq4) return iq4_values[code];
  if (codebook == Codebook::e2m1) return e2m1_values[code];
  if (codebook == Codebook::e4m3) return from_e4m3(code);
  return static_cast<float>(code) - static_cast<float>(zero_point);
}

float Quantization::scale_of(uint32_t bits) const {
  if (scale_type == ScaleType::f16) return from_half(static_cast<uint16_t>(bits));
  if (scale_type == ScaleType::f32) return std::bit_cast<float>(bits);
  return std::ldexp(0.5F, static_cast<int>(bits) - 127);
}

QuantizedRow::QuantizedRow(const Quantization& how, size_t columns)
    : quantization(how), scales((columns + how.group_size - 1) / how.group_size) {
  codes.resize(scales.size() * how.group_size);
  minimums.resize(how.has_minimums ? scales.size() : 0);
  sub_scales.resize(scales.size() * how.group_sub_scales());
}

void QuantizedRow::dequantize(std::span<float> into) const {
  const Quantization& how = quantization;
  for (size_t first = 0; first < into.size(); first += how.block_size) {
    const size_t group = first / how.group_size;
    float scale = how.scale_of(scales[group]);
    float minimum = how.has_minimums ? from_half(minimums[group]) : 0;
    if (how.sub_scale_bits > 0) {
      const size_t index = group * how.group_sub_scales() + first % how.group_size / how.block_size;
      scale *= static_cast<float>(sub_scales[index]);
      if (how.has_minimums) minimum *= static_cast<float>(sub_scales[index + how.group_blocks()]);
    }
    for (size_t i = first; i < std::min(into.size(), first + how.block_size); ++i)
      into[i] = scale * how.value_of(codes[i]) - minimum;
  }
}

bool QuantizedRow::is_finite() const {
  constexpr uint16_t half_exponent = 0x7c00;
  if (quantization.scale_type == ScaleType::f16)
    return !any_has<uint32_t>(scales, half_exponent) && !any_has(minimums, half_exponent);
  // A scale past this would take the sum of a row's products to infinity.
  constexpr float largest_scale = 1e10F;
  const bool are_scales_usable = std::ranges::all_of(scales, [&](uint32_t bits) {
    if (quantization.scale_type == ScaleType::e8m0)
      return bits <= std::bit_cast<uint32_t>(largest_scale) >> 23;
    return std::abs(std::bit_cast<float>(bits)) <= largest_scale;
  });
  return are_scales_usable && (quantization.codebook != Codebook::e4m3 || !any_has<uint8_t>(codes, 0x7f));
}

}  // namespace reprise

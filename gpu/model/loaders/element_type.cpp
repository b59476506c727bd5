#include "gpu/model/loaders/element_type.hpp"

#include <bit>
#include <cstring>

namespace reprise {
namespace {

template <class Bits>
bool widen_each(const std::byte* from, std::span<float> into, Bits exponent, auto convert) {
  uint32_t not_finite = 0;
  for (size_t i = 0; i < into.size(); ++i) {
    Bits bits = 0;
    std::memcpy(&bits, from + i * sizeof bits, sizeof bits);
    not_finite |= static_cast<uint32_t>((bits & exponent) == exponent);
    into[i] = convert(bits);
  }
  return not_finite == 0;
}

}  // namespace

bool widen(ElementType type, const std::byte* from, std::span<float> into) {
  const auto from_f32 = [](uint32_t bits) { return std::bit_cast<float>(bits); };
  const auto from_bf16 = [](uint32_t bits) { return std::bit_cast<float>(bits << 16); };
  const auto from_f16 = [](uint32_t bits) {
    // The product moves the exponent's bias from 15 to 127, and is right for subnormals too.
    return std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112F;
  };
  if (type == ElementType::bf16) return widen_each<uint16_t>(from, into, 0x7f80, from_bf16);
  if (type == ElementType::f16) return widen_each<uint16_t>(from, into, 0x7c00, from_f16);
  return widen_each<uint32_t>(from, into, 0x7f800000, from_f32);
}

}  // namespace reprise

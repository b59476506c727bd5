#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace reprise {

/// How a file stores a tensor's values. The numbers are part of the weights' digest.
enum class ElementType {
  bf16,
  f16,
  f32,
  // In safetensors, where the scales are another tensor.
  mxfp4,
  fp8,
  // In GGUF, where each block holds its scales.
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q8_0,
  q4_k,
  q5_k,
  q6_k,
  iq4_nl,
  iq4_xs,
  gguf_mxfp4,
};

constexpr bool is_quantized(ElementType type) {
  return type > ElementType::f32;
}

/// A row of a tensor is a whole number of blocks.
struct BlockSize {
  uint32_t elements;
  uint32_t bytes;
};

constexpr BlockSize block_size_of(ElementType type) {
  using enum ElementType;
  switch (type) {
    case bf16:
    case f16:
      return {1, 2};
    case f32:
      return {1, 4};
    case mxfp4:
      return {32, 16};
    case fp8:
      return {1, 1};
    case q4_0:
    case iq4_nl:
      return {32, 18};
    case q4_1:
      return {32, 20};
    case q5_0:
      return {32, 22};
    case q5_1:
      return {32, 24};
    case q8_0:
      return {32, 34};
    case q4_k:
      return {256, 144};
    case q5_k:
      return {256, 176};
    case q6_k:
      return {256, 210};
    case iq4_xs:
      return {256, 136};
    case gguf_mxfp4:
      return {32, 17};
  }
  return {1, 0};
}

constexpr uint64_t bytes_of(ElementType type, uint64_t elements) {
  return elements / block_size_of(type).elements * block_size_of(type).bytes;
}

/// Converts as many 16-bit or 32-bit floats as `into` holds. False if one is infinite or not a number.
bool widen(ElementType type, const std::byte* from, std::span<float> into);

}  // namespace reprise

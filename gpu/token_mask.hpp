#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "schema/token.hpp"

namespace reprise {

/// The tokens that may be chosen: a bit for each of the vocabulary, padded to whole words.
using TokenMask = std::vector<uint64_t>;

constexpr size_t mask_words(uint32_t vocabulary_size) {
  return (size_t{vocabulary_size} + 63) / 64;
}

inline void allow(TokenMask& mask, Token token) {
  mask[token / 64] |= uint64_t{1} << token % 64;
}

/// An empty mask allows every token.
inline bool is_allowed(std::span<const uint64_t> mask, Token token) {
  return mask.empty() || (mask[token / 64] >> token % 64 & 1) != 0;
}

}  // namespace reprise

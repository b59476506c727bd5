#pragma once

#include <algorithm>
#include <cstring>

namespace reprise {

/// The length of the common prefix of two arrays. Prompts mostly repeat, so it uses `memcmp` on strides.
template <class Array>
size_t common_prefix_length(const Array& one, const Array& other) {
  constexpr size_t stride = 1024;
  const size_t max = std::min(one.size(), other.size());
  size_t length = 0;
  while (length + stride <= max && std::memcmp(&one[length], &other[length], stride * sizeof(one[0])) == 0) {
    length += stride;
  }
  while (length < max && one[length] == other[length]) ++length;
  return length;
}

}  // namespace reprise

#pragma once

#include <cstddef>
#include <cstdint>

namespace reprise::limits {

inline constexpr size_t gguf_header_bytes = size_t{64} << 20;
/// A file's keys, and also its tensors.
inline constexpr uint32_t gguf_entries = 1U << 16;
inline constexpr uint32_t gguf_array_items = 1U << 21;
inline constexpr uint32_t gguf_parts = 1024;

}  // namespace reprise::limits

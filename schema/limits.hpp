#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Every limit, with its unit.
namespace reprise::limits {

// Blocks

inline constexpr uint32_t block_tokens = 16;

// JSON

inline constexpr size_t json_depth = 128;

// Chat templates

// Tokenizers

// Model files

// Downloads

// Actors

}  // namespace reprise::limits

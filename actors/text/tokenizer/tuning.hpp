#pragma once

#include <cstddef>

/// Tuning constants of the tokenizer.
namespace reprise::tuning {

inline constexpr size_t tokenizer_remembered_word_bytes = 128;
/// The least text between two places where a session's encoder can resume.
inline constexpr size_t tokenizer_checkpoint_bytes = 256;

}  // namespace reprise::tuning

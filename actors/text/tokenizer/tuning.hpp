#pragma once

#include <cstddef>

/// Tuning constants of the tokenizer.
namespace reprise::tuning {

inline constexpr size_t tokenizer_cached_word_bytes = 128;
/// The minimum distance between two points where a `PromptEncoder` can resume.
inline constexpr size_t tokenizer_resume_interval_bytes = 256;

}  // namespace reprise::tuning

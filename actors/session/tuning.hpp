#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants of the session.
namespace reprise::tuning {

/// How soon a call that found no router looks again, and the unit of the backoff between attempts.
inline constexpr std::chrono::milliseconds session_retry_delay{25};
/// A call is warm if it computed no more than one in this many of its prompt's tokens. Its prompt is then
/// searched for a cause only if the cheap signs point to one.
inline constexpr uint32_t warm_call_ratio = 16;
/// The end of a bare prompt that must recur in the next for that to be an edit of it, and not a fork.
inline constexpr uint32_t prompt_ending_tokens = 64;
/// The least that a new session must lose of the opening that it has in common with another, to be told.
inline constexpr uint32_t min_reported_miss_tokens = 64;
/// The timestamps and ids that are looked past, to see how much two prompts share.
inline constexpr size_t volatile_words = 32;
/// The bytes of a prompt that count as a token where there is no tokenizer.
inline constexpr size_t approximate_token_bytes = 4;

}  // namespace reprise::tuning

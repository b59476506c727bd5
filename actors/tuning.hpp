#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants that several types of actor must agree on.
namespace reprise::tuning {

inline constexpr size_t remembered_cancels = 4096;
inline constexpr std::chrono::seconds max_restart_backoff{30};
/// The longest generation prompt. A template may render these tokens differently once the reply is in the
/// history.
inline constexpr uint32_t reply_opening_tokens = 32;
/// The fraction by which prefill may lengthen a `decode` worker's step.
inline constexpr double max_decode_slowdown = 0.3;
/// How far a flow's device time may lead the least served flow's while it is still served out of turn.
inline constexpr std::chrono::milliseconds fair_quantum{500};
/// How long smaller jobs may overtake a job that does not fit.
inline constexpr std::chrono::seconds max_overtake_time{3};
/// How long after an `interactive` sequence a worker keeps its steps short.
inline constexpr std::chrono::minutes interactive_window{1};
/// A draining actor exits once it has had no request for this long.
inline constexpr std::chrono::milliseconds drain_idle_time{250};
inline constexpr std::chrono::seconds warm_up_wait{30};

}  // namespace reprise::tuning

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants that several types of actor must agree on.
namespace reprise::tuning {

inline constexpr size_t remembered_cancels = 4096;
inline constexpr std::chrono::seconds longest_restart_pause{30};
/// The most that a template writes to open a reply, and may write in another way once the reply is there.
inline constexpr uint32_t reply_opening_tokens = 32;
/// By what part of itself prompts may lengthen a `decode` worker's step.
inline constexpr double decode_step_stretch = 0.3;
/// How much more device time than its least served rival a flow may have had, and still be served out of
/// turn.
inline constexpr std::chrono::milliseconds fair_quantum{500};
/// How long a job that does not fit lets smaller ones pass.
inline constexpr std::chrono::seconds overtaking{3};
/// How long after an `interactive` sequence a worker keeps its steps short.
inline constexpr std::chrono::minutes person_about{1};
/// A draining actor stays until nobody has asked anything of it for this long.
inline constexpr std::chrono::milliseconds drain_quiet{250};
inline constexpr std::chrono::seconds warm_up_wait{30};

}  // namespace reprise::tuning

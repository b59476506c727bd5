#pragma once

#include <chrono>
#include <cstddef>

/// Tuning constants of the actor runtime.
namespace reprise::tuning {

/// An actor yields its thread after this many messages.
inline constexpr size_t messages_per_turn = 16;
/// The backoff before a failed actor restarts starts here, and doubles each time.
inline constexpr std::chrono::milliseconds min_restart_backoff{100};
/// How long an actor may take to drain, by default.
inline constexpr std::chrono::seconds drain_timeout{120};

}  // namespace reprise::tuning

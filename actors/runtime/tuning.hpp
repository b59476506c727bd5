#pragma once

#include <chrono>
#include <cstddef>

/// Tuning constants of the actor runtime.
namespace reprise::tuning {

/// An actor yields its thread after this many messages.
inline constexpr size_t messages_per_turn = 16;
/// The pause before a failed actor restarts doubles from the first to the longest.
inline constexpr std::chrono::milliseconds first_restart_pause{100};
/// The default of how long an actor may take to hand over what it has.
inline constexpr std::chrono::seconds drain_wait{120};

}  // namespace reprise::tuning

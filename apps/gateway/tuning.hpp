#pragma once

#include <chrono>
#include <cstddef>

/// Tuning constants of the gateway.
namespace reprise::tuning {

/// A draining gateway keeps listening for the grace period, if `/health` was polled within the window.
inline constexpr std::chrono::seconds drain_grace_period{5};
inline constexpr std::chrono::minutes health_poll_window{1};
inline constexpr std::chrono::minutes overview_span{5};
inline constexpr size_t min_calls_for_advice = 20;
/// The memory budget of idle sessions is the larger of this share of the machine's memory and these bytes.
inline constexpr double session_memory_share = 0.125;
inline constexpr size_t session_bytes = size_t{64} << 20;
/// The longest silence of a stream. Its HTTP head waits as long for the first delta, so that an early error
/// gets a status code.
inline constexpr std::chrono::seconds keep_alive_interval{20};

}  // namespace reprise::tuning

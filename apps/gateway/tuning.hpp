#pragma once

#include <chrono>
#include <cstddef>

/// Tuning constants of the gateway.
namespace reprise::tuning {

/// How long a draining gateway goes on listening, if something has asked for its health within the last.
inline constexpr std::chrono::seconds drain_notice{5};
inline constexpr std::chrono::minutes health_poller_about{1};
inline constexpr std::chrono::minutes overview_span{5};
inline constexpr size_t calls_for_advice = 20;
/// A node gives its gateway's idle sessions this share of the machine's memory, if that is more than these
/// bytes.
inline constexpr double session_memory_share = 0.125;
inline constexpr size_t session_bytes = size_t{64} << 20;
/// The longest that a stream is silent. Until then its head waits too, so that an error has its status.
inline constexpr std::chrono::seconds stream_silence{20};

}  // namespace reprise::tuning

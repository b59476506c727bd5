#pragma once

#include <chrono>
#include <cstdint>

namespace reprise {

/// How soon a call that found no router looks again.
inline constexpr std::chrono::milliseconds session_retry_pause{25};

/// The first retry of a call is at once, and each later one waits about twice as long as the last.
constexpr std::chrono::milliseconds pause_before_retry(uint32_t earlier_retries) {
  return session_retry_pause * ((1 << earlier_retries) - 1);
}

}  // namespace reprise

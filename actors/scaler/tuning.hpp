#pragma once

#include <chrono>

/// Tuning constants of the scaler.
namespace reprise::tuning {

inline constexpr std::chrono::seconds scaler_tick{1};
inline constexpr std::chrono::seconds failed_start_backoff{5};

}  // namespace reprise::tuning

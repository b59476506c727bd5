#pragma once

#include <cstddef>
#include <cstdint>

/// Tuning constants of the links between nodes.
namespace reprise::tuning {

inline constexpr size_t remembered_warnings = 256;
inline constexpr uint32_t connect_ticks = 4;
/// The backoff between the starts of two attempts at an address: its maximum, and its value after a refusal.
inline constexpr uint32_t max_redial_ticks = 3;
inline constexpr uint32_t refused_redial_ticks = 8;
inline constexpr uint32_t attempts_before_warning = 12;
/// How long a node that is stopping waits for its last frames to leave.
inline constexpr uint32_t link_drain_ticks = 4;

}  // namespace reprise::tuning

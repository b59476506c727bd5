#pragma once

#include <cstddef>
#include <cstdint>

/// Tuning constants of the links between nodes.
namespace reprise::tuning {

inline constexpr size_t remembered_refusals = 256;
inline constexpr uint32_t connect_ticks = 4;
/// From the start of one try at an address to the next: at most, and after a refusal.
inline constexpr uint32_t redial_ticks = 3;
inline constexpr uint32_t refused_redial_ticks = 8;
inline constexpr uint32_t tries_before_warning = 12;
/// How long a node that is stopping waits for its last frames to leave.
inline constexpr uint32_t link_drain_ticks = 4;

}  // namespace reprise::tuning

#pragma once

#include <cstddef>
#include <cstdint>

/// Tuning constants that every layer shares.
namespace reprise::tuning {

inline constexpr uint32_t block_tokens = 16;
/// At each level of a fair queue.
inline constexpr size_t remembered_idle_flows = 256;
/// After so many control messages in a row, a queue gives one turn to the rest.
inline constexpr size_t control_messages_in_a_row = 256;
inline constexpr uint32_t trace_block_tokens = 64;

}  // namespace reprise::tuning

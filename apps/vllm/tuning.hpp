#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants of the vLLM connector.
namespace reprise::tuning {

/// The maximum blocks in a run, however small they are.
inline constexpr uint32_t connector_run_blocks = 4096;
/// The maximum runs in flight. Loads and saves have separate limits, so that saves hold up no load.
inline constexpr size_t connector_loading_runs = 8;
inline constexpr size_t connector_saving_runs = 4;
/// How long a lookup waits for the index to take in an event.
inline constexpr std::chrono::milliseconds connector_lookup_wait{1};

}  // namespace reprise::tuning

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants of upstream workers.
namespace reprise::tuning {

/// The calls that an engine is given at once, until more is known.
inline constexpr uint32_t initial_concurrency_limit = 64;
/// An engine is polled on every tick while it is at its concurrency limit, and otherwise every
/// `ticks_between_polls`.
inline constexpr std::chrono::milliseconds upstream_tick{250};
inline constexpr uint32_t ticks_between_polls = 4;
inline constexpr uint32_t ticks_between_listings = 20;
/// The default of how long an engine may have work and show no progress.
inline constexpr std::chrono::seconds upstream_stall_timeout{60};
inline constexpr std::chrono::seconds max_probe_backoff{2};
inline constexpr std::chrono::milliseconds upstream_exit_delay{500};
/// About the most of a stream that goes in one message, and so for one credit.
inline constexpr size_t relayed_bytes = size_t{8} << 10;
/// The approximate index's capacity: its start if the engine does not report its cache size, and its bounds.
inline constexpr size_t initial_approximate_blocks = 65'536;
inline constexpr size_t min_approximate_blocks = 256;
inline constexpr size_t max_approximate_blocks = size_t{1} << 20;
/// KV events are distrusted after this many consecutive replies contradict them, and trusted again after this
/// many match.
inline constexpr uint32_t index_mismatches = 3;
inline constexpr uint32_t index_matches = 32;
/// How many batch hashes are kept, to tell an engine's restart from a duplicate batch.
inline constexpr size_t event_feed_fingerprints = 1024;
/// How many removed blocks an index remembers, since later events may name them as parents.
inline constexpr size_t event_index_removed_blocks = 16'384;

}  // namespace reprise::tuning

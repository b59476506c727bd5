#pragma once

#include <chrono>
#include <cstddef>

/// Tuning constants of the shard.
namespace reprise::tuning {

/// Limits on the free buffers that a shard keeps for reuse.
inline constexpr size_t shard_spare_blocks = 256;
inline constexpr size_t shard_spare_bytes = size_t{64} << 20;
/// The formats whose block size a shard remembers.
inline constexpr size_t shard_formats = 1024;
inline constexpr std::chrono::milliseconds shard_report_period{250};
/// Fetches wait while the disk is filling this much bulk memory.
inline constexpr size_t disk_reading_bytes = size_t{32} << 20;
inline constexpr unsigned disk_read_threads = 8;
/// The blocks in one piece of a folder's listing, and the claims that are saved in one report period.
inline constexpr size_t disk_batch_blocks = 2048;
/// How long a listing waits before a retry while the machine is out of descriptors.
inline constexpr std::chrono::milliseconds disk_shortage_backoff{100};

}  // namespace reprise::tuning

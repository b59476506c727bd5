#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants of the worker.
namespace reprise::tuning {

/// How far ahead of a reply a worker guesses on the CPU, by default.
inline constexpr uint32_t cpu_draft_tokens = 15;
/// The earlier places of a reply's last two tokens that are compared, and how far back each is.
inline constexpr size_t draft_places = 32;
inline constexpr uint32_t draft_match_tokens = 32;
/// How often a worker asks another whether that still has the prompt that it was given.
inline constexpr std::chrono::seconds delegation_probe{2};
/// For one job, from each of its sources. All of a worker's jobs together have twice as many.
inline constexpr size_t runs_in_flight = 4;
/// What a job may lose by waiting for a source that turns out slow: this share of the time to compute the
/// blocks, within these bounds.
inline constexpr double fetch_allowance_share = 0.05;
inline constexpr std::chrono::milliseconds least_disk_allowance{10};
inline constexpr std::chrono::milliseconds least_link_allowance{100};
inline constexpr std::chrono::milliseconds most_fetch_allowance{250};
/// How long a worker believes what it measured of a source that it has stopped using.
inline constexpr std::chrono::seconds fetch_rate_life{10};
/// What a new worker spends on them at most: of its pool, and in time.
inline constexpr double warm_up_pool_share = 0.5;

}  // namespace reprise::tuning

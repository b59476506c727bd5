#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

/// Tuning constants of the CPU engine.
namespace reprise::tuning {

inline constexpr uint32_t cpu_step_tokens = 256;
/// Each expert gets a small share of a step's tokens, and too few would not repay reading its weights.
inline constexpr uint32_t cpu_expert_step_tokens = 512;
inline constexpr uint32_t cpu_step_samples = 64;
/// Scratch space for sharing one sequence's attention among threads. Past it, each head stays on one thread.
inline constexpr size_t cpu_split_attention_bytes = size_t{64} << 20;
/// More would wait for the disk or for the kernel's page faults.
inline constexpr uint32_t cpu_load_threads = 8;
/// How long an idle thread spins before it sleeps.
inline constexpr std::chrono::microseconds cpu_spin_time{100};

}  // namespace reprise::tuning

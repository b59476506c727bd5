#pragma once

#include <cstddef>
#include <cstdint>

/// Tuning constants of the CUDA engine.
namespace reprise::tuning {

inline constexpr uint32_t cuda_step_tokens = 2048;
inline constexpr uint32_t cuda_step_samples = 256;
/// What a pool of the default size leaves free: for graphs, long steps' inputs, and kernels that load late.
inline constexpr size_t cuda_spare_bytes = size_t{1} << 30;
/// Memory that is not pinned is copied through buffers of this size, or of one page if that is larger.
inline constexpr size_t cuda_staging_bytes = size_t{4} << 20;
/// An engine's device memory for blocks that go straight to and from peers. It is never more than the pool.
inline constexpr size_t cuda_transfer_bytes = size_t{128} << 20;
/// What NVIDIA recommends for Hopper.
inline constexpr size_t cublas_workspace_bytes = size_t{32} << 20;

}  // namespace reprise::tuning

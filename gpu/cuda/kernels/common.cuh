#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "gpu/cuda/kernels/kernels.hpp"
#include "gpu/cuda/kernels/ptx.cuh"
#include "gpu/cuda/status.hpp"

namespace reprise::cuda {

inline constexpr uint32_t warp_lanes = 32;
inline constexpr uint32_t max_threads = 1024;
inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float largest_float = std::numeric_limits<float>::max();
inline constexpr float log2_e = std::numbers::log2e_v<float>;

struct Grid {
  dim3 blocks;
  uint32_t threads = 0;
  size_t shared_bytes = 0;
};

/// Queues a kernel, unless its grid is empty.
template <class... Parameters, class... Arguments>
void launch(StreamHandle stream, void (*kernel)(Parameters...), Grid grid, const Arguments&... arguments) {
  if (grid.blocks.x == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = grid.blocks;
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

/// Whole warps, with a thread for each item if a block has that many.
constexpr uint32_t threads_for(uint32_t items) {
  return items < max_threads ? round_up(items, warp_lanes) : max_threads;
}

__device__ inline uint32_t lane() {
  return threadIdx.x % warp_lanes;
}

__device__ inline uint32_t warp() {
  return threadIdx.x / warp_lanes;
}

struct Greater {
  template <class Value>
  __device__ Value operator()(Value left, Value right) const {
    return left > right ? left : right;
  }
};

/// Gives each lane the result for its run of `Lanes`.
template <uint32_t Lanes = warp_lanes, class Value, class Combine>
__device__ Value reduce_lanes(Value value, Combine combine) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

/// Gives each thread the result for the block. Combining with zero must change nothing.
template <class Value, class Combine>
__device__ Value reduce_block(Value value, Combine combine) {
  __shared__ std::array<Value, warp_lanes> of_warps;
  value = reduce_lanes(value, combine);
  __syncthreads();  // The last reduction has been read.
  if (lane() == 0) of_warps[warp()] = value;
  __syncthreads();
  return reduce_lanes(lane() < blockDim.x / warp_lanes ? of_warps[lane()] : Value{}, combine);
}

/// Elements that are loaded and stored together.
template <class Element, uint32_t Count = pack_elements>
struct alignas(Count * sizeof(Element) < 16 ? Count * sizeof(Element) : 16) Pack {
  std::array<Element, Count> elements;
};

template <uint32_t Count = pack_elements, class Element>
__device__ std::array<Element, Count> load(const Element* from) {
  const Pack<Element, Count> pack = *reinterpret_cast<const Pack<Element, Count>*>(from);
  return pack.elements;
}

template <class Element, size_t Count>
__device__ void store(const std::array<Element, Count>& elements, Element* to) {
  *reinterpret_cast<Pack<Element, Count>*>(to) = {elements};
}

__device__ inline float widen(Bf16 value) {
  return __uint_as_float(static_cast<uint32_t>(value) << 16);
}

__device__ inline Bf16 narrow(float value) {
  return static_cast<Bf16>(static_cast<uint16_t>(pack_pair(value, 0)));
}

}  // namespace reprise::cuda

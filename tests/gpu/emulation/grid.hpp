#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

/// Runs a grid's threads as fibers. One grid runs at a time in the whole process.
namespace reprise::emulation {

struct Extent {
  constexpr Extent(uint32_t across = 1, uint32_t down = 1) noexcept : x(across), y(down) {}

  uint32_t x;
  uint32_t y;
};

struct ThreadContext {
  Extent thread;
  Extent block;
  Extent block_size;
  std::byte* shared_memory = nullptr;
};

/// The running thread's indexes.
inline ThreadContext thread_context;

void run_grid(Extent blocks, uint32_t threads, size_t shared_bytes, const std::function<void()>& thread);

/// Ends the process unless all the block's threads come here.
void block_barrier();

template <class Lane>
using Lanes = std::array<Lane*, 32>;

void warp_collective(void* own, void (*perform)(const Lanes<void>&));

/// Returns once `Lane::perform` has seen the operands of all 32 lanes. Ends the process if one never comes.
template <class Lane>
void warp_collective(Lane& own) {
  warp_collective(&own, [](const Lanes<void>& operands) {
    Lanes<Lane> lanes;
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i] = static_cast<Lane*>(operands[i]);
    Lane::perform(lanes);
  });
}

/// The 16 bytes at `to` hold NaN until the running thread calls `complete_copies`, and then `bytes`.
void defer_copy(void* to, const std::array<std::byte, 16>& bytes);
void complete_copies();

}  // namespace reprise::emulation

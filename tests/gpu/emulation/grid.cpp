#include "tests/gpu/emulation/grid.hpp"

#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "gpu/cpu/memory.hpp"
#include "schema/error.hpp"

namespace reprise::emulation {
namespace {

constexpr size_t max_fibers = 1024;
constexpr size_t stack_bytes = size_t{132} << 10;
constexpr size_t lanes_per_warp = 32;

enum class Stop { finished, at_block, at_warp };
using Registers = std::array<void*, 5>;

struct Fiber {
  Registers registers{};
  bool started = false;
  Stop stop = Stop::finished;
  void* operands = nullptr;
  void (*perform)(const Lanes<void>&) = nullptr;
  std::vector<std::pair<void*, std::array<std::byte, 16>>> copies;
};

std::array<Fiber, max_fibers> fibers;
Fiber* running = nullptr;
Registers scheduler;
const std::function<void()>* kernel_thread = nullptr;
/// Flips with each block.
bool backwards = false;

// swapcontext makes a system call, and a small model takes millions of switches. ASan must not see these
// jumps, or it would clear the stack's record at each.
[[gnu::noinline, gnu::no_sanitize_address]] void jump_to(Registers& to) {
  __builtin_longjmp(reinterpret_cast<void**>(&to), 1);
}

/// Called through this pointer, so that the compiler cannot tell that the call never returns.
void (*volatile const jump)(Registers&) = jump_to;

[[gnu::noinline, gnu::no_sanitize_address]] void switch_to(Registers& to, Registers& from) {
  if (__builtin_setjmp(reinterpret_cast<void**>(&from)) == 0) jump(to);
}

void yield_to_scheduler(Stop stop) {
  running->stop = stop;
  switch_to(scheduler, running->registers);
}

void serve_kernels() {
  while (true) {
    (*kernel_thread)();
    ensure(running->copies.empty(), "a thread waits for its copies");
    yield_to_scheduler(Stop::finished);
  }
}

[[gnu::noinline, gnu::no_sanitize_address]] void start(size_t index) {
  static const Memory stacks(max_fibers * stack_bytes);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = stacks.as<std::byte>() + index * stack_bytes, .ss_size = stack_bytes};
  makecontext(&context, serve_kernels, 0);
  if (__builtin_setjmp(reinterpret_cast<void**>(&scheduler)) == 0) setcontext(&context);
}

void resume(size_t index) {
  running = &fibers[index];
  thread_context.thread = {static_cast<uint32_t>(index), 0};
  if (std::exchange(running->started, true)) {
    switch_to(running->registers, scheduler);
  } else {
    start(index);
  }
}

size_t in_order(size_t nth, size_t count) {
  return backwards ? count - 1 - nth : nth;
}

/// Runs a warp until it ends or comes to a barrier.
Stop advance(size_t warp) {
  const auto lanes = std::span(fibers).subspan(warp * lanes_per_warp, lanes_per_warp);
  while (true) {
    for (size_t nth = 0; nth < lanes_per_warp; ++nth)
      resume(warp * lanes_per_warp + in_order(nth, lanes_per_warp));
    const Fiber& first = lanes.front();
    Lanes<void> operands;
    for (size_t i = 0; i < lanes_per_warp; ++i) {
      ensure(
          lanes[i].stop == first.stop && (first.stop != Stop::at_warp || lanes[i].perform == first.perform),
          "a warp's lanes all come to the same collective");
      operands[i] = lanes[i].operands;
    }
    if (first.stop != Stop::at_warp) return first.stop;
    first.perform(operands);
  }
}

void run_block(size_t warps) {
  for (size_t finished = 0; finished < warps;) {
    for (size_t nth = 0; nth < warps; ++nth)
      finished += advance(in_order(nth, warps)) == Stop::finished ? 1 : 0;
    ensure(finished == 0 || finished == warps, "a block's threads all come to its barrier");
  }
}

}  // namespace

void run_grid(Extent blocks, uint32_t threads, size_t shared_bytes, const std::function<void()>& thread) {
  ensure(threads % lanes_per_warp == 0, "a block is whole warps");
  kernel_thread = &thread;
  std::vector<std::byte> shared_memory(shared_bytes);
  const size_t count = size_t{blocks.x} * blocks.y;
  const bool from_last = backwards;
  for (size_t nth = 0; nth < count; ++nth) {
    const auto block = static_cast<uint32_t>(from_last ? count - 1 - nth : nth);
    if (shared_bytes > 0) std::memset(shared_memory.data(), 0xff, shared_bytes);
    thread_context = {{}, {block % blocks.x, block / blocks.x}, threads, shared_memory.data()};
    run_block(threads / lanes_per_warp);
    backwards = !backwards;
  }
  backwards = !from_last;
}

void block_barrier() {
  yield_to_scheduler(Stop::at_block);
}

void warp_collective(void* own, void (*perform)(const Lanes<void>&)) {
  running->operands = own;
  running->perform = perform;
  yield_to_scheduler(Stop::at_warp);
}

void defer_copy(void* to, const std::array<std::byte, 16>& bytes) {
  std::memset(to, 0xff, bytes.size());
  running->copies.emplace_back(to, bytes);
}

void complete_copies() {
  for (const auto& [to, bytes] : running->copies) std::memcpy(to, bytes.data(), bytes.size());
  running->copies.clear();
}

}  // namespace reprise::emulation

// Measures this machine's peak rates for engine_limits.py: 16-bit multiply-adds, and memory reads.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <iostream>

#include "gpu/cpu/memory.hpp"
#include "gpu/cpu/simd/targets.hpp"
#include "gpu/cpu/thread_pool.hpp"
#include "schema/error.hpp"
#include "schema/time.hpp"

// Highway includes this file again for each target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/bench/micro/machine_peak.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace reprise::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<int32_t, 16> i32;
constexpr hn::Repartition<int16_t, decltype(i32)> i16;

struct Accumulator {
  HWY_INLINE void add_square(hn::Vec<decltype(i16)>& operand) {
    sum = hn::ReorderWidenMulAccumulate(i32, operand, operand, sum, other_sum);
    // Otherwise the compiler would make the product once, and regroup the sums.
#if HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128
    asm volatile("" : "+v"(operand.raw), "+v"(sum.raw));
#elif HWY_ARCH_ARM_A64 && HWY_TARGET < HWY_EMU128
    asm volatile("" : "+w"(operand.raw), "+w"(sum.raw));
#endif
  }

  hn::Vec<decltype(i32)> sum;
  hn::Vec<decltype(i32)> other_sum;
};

/// They are separate arguments so that they stay in registers.
HWY_INLINE double multiply_into(int32_t* sink, auto... accumulators) {
  constexpr size_t passes = 40'000'000;
  auto operand = hn::Set(i16, static_cast<int16_t>(*sink));
  for (size_t pass = 0; pass < passes; ++pass) (accumulators.add_square(operand), ...);
  *sink ^= (hn::GetLane(hn::Add(accumulators.sum, accumulators.other_sum)) ^ ...);
  return 2.0 * passes * sizeof...(accumulators) * static_cast<double>(hn::Lanes(i16));
}

/// Runs independent multiply-adds, and gives their number of operations.
double multiply_in_registers(int32_t* sink) {
  const Accumulator zero{hn::Zero(i32), hn::Zero(i32)};
  return multiply_into(sink, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero, zero);
}

/// Reads `streams` equal parts of `words` side by side, prefetching `lead` words ahead in each.
void read_memory(std::span<const uint32_t> words, size_t streams, size_t lead, int32_t* sink) {
  constexpr hn::CappedTag<uint32_t, 16> u32;
  constexpr size_t line = 16;
  const size_t part = words.size() / streams;
  auto total = hn::Zero(u32);
  for (size_t at = 0; at < part; at += line) {
    for (const uint32_t* from = &words[at]; from < words.data() + words.size(); from += part) {
      if (lead > 0) hwy::Prefetch(from + lead);
      for (size_t i = 0; i < line; i += hn::Lanes(u32)) total = hn::Xor(total, hn::Load(u32, from + i));
    }
  }
  *sink ^= static_cast<int32_t>(hn::ReduceSum(u32, total));
}

}  // namespace reprise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace reprise {
namespace {

HWY_EXPORT(multiply_in_registers);
HWY_EXPORT(read_memory);

/// The best of a few runs of `work` on every thread, in units of what that returns for each second.
double best_rate(ThreadPool& threads, const auto& work) {
  double best = 0;
  for (int run = 0; run < 3; ++run) {
    std::atomic<double> done = 0;
    const auto start = std::chrono::steady_clock::now();
    threads.run(threads.threads(), [&](size_t thread) {
      int32_t sink = 1;
      done += work(thread, &sink);
    });
    best = std::max(best, done / Seconds(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

void measure(ThreadPool& threads) {
  const double operations = best_rate(threads, [](size_t /*thread*/, int32_t* sink) {
    return HWY_DYNAMIC_DISPATCH(multiply_in_registers)(sink);
  });

  constexpr size_t thread_bytes = size_t{384} << 20;
  constexpr size_t thread_words = thread_bytes / sizeof(uint32_t);
  const Memory memory(thread_bytes * threads.threads());
  std::memset(memory.as<std::byte>(), 1, thread_bytes * threads.threads());
  double bytes = 0;
  for (const size_t streams : {1, 2, 4}) {
    for (const size_t lead : {0, 768}) {
      bytes = std::max(bytes, best_rate(threads, [&](size_t thread, int32_t* sink) {
                         const std::span<const uint32_t> words(memory.as<uint32_t>() + thread * thread_words,
                                                               thread_words);
                         HWY_DYNAMIC_DISPATCH(read_memory)(words, streams, lead, sink);
                         return static_cast<double>(thread_bytes);
                       }));
    }
  }
  fmt::println(R"({{"operations_per_s": {:.0f}, "bytes_per_s": {:.0f}}})", operations, bytes);
}

}  // namespace
}  // namespace reprise

int main(int argc, char** argv) try {
  if (argc != 2) throw reprise::Error::invalid("usage: machine_peak THREADS");
  reprise::ThreadPool threads(static_cast<uint32_t>(std::stoul(argv[1])));
  reprise::measure(threads);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
#endif

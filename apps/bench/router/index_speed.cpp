// The router's index alone, on a made-up fleet in its steady state: events, matches and memory.

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iostream>

#include "actors/router/block_index.hpp"
#include "apps/bench/router/fleet_history.hpp"

namespace reprise {
namespace {

constexpr size_t measured_steps = 24'000;

double seconds_of(auto work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double resident_bytes() {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * getpagesize();
}

void apply_events(BlockIndex& index, const FleetStep& step) {
  for (const auto& [holder, changes] : step.events) {
    if (!changes.removed.empty()) index.remove(Holder{holder}, changes.tier, changes.removed);
    if (!changes.stored.empty()) index.store(Holder{holder}, changes.tier, changes.stored);
  }
}

struct Matches {
  void measure(BlockIndex& index, std::span<const BlockKey> prompt) {
    std::span<const Stretch> stretches;
    times_us.push_back(1e6 * seconds_of([&] { stretches = index.match(prompt); }));
    asked_blocks += prompt.size();
    for (const Stretch& stretch : stretches) found_blocks += stretch.blocks;
  }

  void print(std::string_view name) {
    std::ranges::sort(times_us);
    const size_t count = times_us.size();
    fmt::println("match, {:5}: p50 {:.1f} us, p99 {:.1f} us ({} prompts of {} blocks, {}% held)", name,
                 times_us[count / 2], times_us[count * 99 / 100], count, asked_blocks / count,
                 100 * found_blocks / asked_blocks);
  }

  std::vector<double> times_us;
  size_t asked_blocks = 0;
  size_t found_blocks = 0;
};

void reach_steady_state(FleetHistory& history, BlockIndex& index) {
  double longest_s = 0;
  double most_block_bytes = 0;
  for (size_t number = 0; !history.is_steady(); ++number) {
    const FleetStep& step = history.next();
    longest_s = std::max(longest_s, seconds_of([&] { apply_events(index, step); }));
    index.match(step.prompt);
    if (number % 64 == 0 && index.size() > 1'000'000) {
      most_block_bytes = std::max(most_block_bytes, resident_bytes() / static_cast<double>(index.size()));
    }
  }
  fmt::println(
      "growth: the longest pause {:.0f} ms; from 1M blocks on, at most {:.1f} resident bytes a block",
      1e3 * longest_s, most_block_bytes);
}

void measure_steady_state(FleetHistory& history, BlockIndex& index) {
  std::array<Matches, 3> by_warmth;
  size_t messages = 0;
  size_t blocks = 0;
  double events_s = 0;
  for (size_t number = 0; number < measured_steps; ++number) {
    const FleetStep& step = history.next();
    events_s += seconds_of([&] { apply_events(index, step); });
    messages += step.events.size();
    for (const auto& [holder, changes] : step.events)
      blocks += changes.stored.size() + changes.removed.size();
    if (step.is_full_length) {
      by_warmth.at(std::to_underlying(step.warmth)).measure(index, step.prompt);
    } else {
      index.match(step.prompt);
    }
  }
  fmt::println("events: {:.1f}M blocks a second ({} blocks in {} messages)",
               static_cast<double>(blocks) / events_s / 1e6, blocks, messages);
  by_warmth[std::to_underlying(Warmth::warm)].print("warm");
  by_warmth[std::to_underlying(Warmth::mixed)].print("mixed");
  by_warmth[std::to_underlying(Warmth::cold)].print("cold");

  const auto size = static_cast<double>(index.size());
  fmt::println("memory: {} blocks, {:.1f} bytes each by its own count, {:.1f} resident in the whole process",
               index.size(), static_cast<double>(index.memory_bytes()) / size, resident_bytes() / size);
}

}  // namespace
}  // namespace reprise

int main() try {
  using namespace reprise;
  FleetHistory history;
  BlockIndex index;
  reach_steady_state(history, index);
  measure_steady_state(history, index);
  fmt::println("clearing a worker: {:.0f} ms", 1e3 * seconds_of([&] { index.clear(Holder{0}); }));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

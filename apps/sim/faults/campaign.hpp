#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace reprise::sim::faults {

/// The options of a fault injection run, which has one trial for each seed.
struct Campaign {
  uint64_t first_seed = 1;
  uint64_t seeds = 1;
  /// One of `plantable_bugs`, or empty.
  std::string bug;
  bool json = false;
  /// Called before each trial.
  std::function<void(uint64_t seed)> on_seed;
};

std::vector<std::string> plantable_bugs();

/// Prints the report, and returns whether every invariant held.
bool run(const Campaign& campaign);

}  // namespace reprise::sim::faults

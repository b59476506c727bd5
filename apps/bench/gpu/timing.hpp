#pragma once

#include <algorithm>
#include <array>

#include "schema/time.hpp"

namespace reprise::bench {

/// The median of five runs, after one to warm up.
double median_seconds(const auto& work) {
  work();
  std::array<double, 5> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = Seconds(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace reprise::bench

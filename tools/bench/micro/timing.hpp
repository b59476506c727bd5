#pragma once

#include <array>

#include "schema/time.hpp"
#include "schema/util/percentile.hpp"

namespace reprise {

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return Seconds(std::chrono::steady_clock::now() - start).count();
}

/// The median of five runs, after one to warm up.
double median_seconds(const auto& work) {
  work();
  std::array<double, 5> times{};
  for (double& time : times) time = seconds_of(work);
  return percentile(times, 0.5);
}

}  // namespace reprise

#pragma once

#include <algorithm>
#include <span>

namespace reprise {

/// The value that has `share` of them below it, or 0 if there are none. It reorders `values`.
inline double percentile(std::span<double> values, double share) {
  if (values.empty()) return 0;
  const auto rank =
      std::min(static_cast<ptrdiff_t>(share * static_cast<double>(values.size())), std::ssize(values) - 1);
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

}  // namespace reprise

#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "actors/router/tuning.hpp"

namespace reprise {

/// A top-k list of the cheapest workers. Rejecting any other costs one comparison.
class Shortlist {
 public:
  struct Entry {
    size_t worker = 0;
    double cost_s = 0;
  };

  void consider(size_t worker, double cost_s) {
    if (size_ == entries_.size() && cost_s >= entries_.back().cost_s) return;
    size_ = std::min(size_ + 1, entries_.size());
    size_t place = size_ - 1;
    for (; place > 0 && cost_s < entries_.at(place - 1).cost_s; --place)
      entries_.at(place) = entries_.at(place - 1);
    entries_.at(place) = {worker, cost_s};
  }

  /// Cheapest first.
  std::span<const Entry> entries() const { return std::span(entries_).first(size_); }

 private:
  std::array<Entry, tuning::route_alternatives + 1> entries_{};
  size_t size_ = 0;
};

}  // namespace reprise

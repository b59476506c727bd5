#pragma once

#include <span>
#include <vector>

#include "actors/router/routed_job.hpp"

namespace reprise {

/// Tracks the shared prefixes that new sessions have hit most, with counts that decay.
class HotPrefixes {
 public:
  struct Prefix {
    /// Of the last job that used it.
    Flow flow;
    Quota quota;
    std::vector<BlockKey> keys;
  };

  /// Records that a session's first job hit `blocks` cached blocks.
  void note(const RoutedJob& job, size_t blocks, Time now);
  /// The hottest first, cut so that they come to no more than `blocks` together.
  std::vector<Prefix> hottest(size_t blocks, Time now) const;

 private:
  struct Entry {
    double score_at(Time now) const;

    Prefix prefix;
    double score = 0;
    Time used;
  };

  std::vector<Entry> entries_;
};

}  // namespace reprise

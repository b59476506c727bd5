#pragma once

#include <span>
#include <vector>

#include "actors/router/routed_job.hpp"

namespace reprise {

/// The prefixes that new sessions have lately found cached, and so share with others.
class HotPrefixes {
 public:
  struct Prefix {
    /// Of the last job that used it.
    Flow flow;
    Quota quota;
    std::vector<BlockKey> keys;
  };

  /// A session's first job begins with so many blocks that others have computed.
  void note(const RoutedJob& ticket, size_t blocks, Time now);
  /// The hottest first, cut so that they come to no more than `blocks` together.
  std::vector<Prefix> hottest(size_t blocks, Time now) const;

 private:
  struct Entry {
    double heat_at(Time now) const;

    Prefix prefix;
    double heat = 0;
    Time used;
  };

  std::vector<Entry> entries_;
};

}  // namespace reprise

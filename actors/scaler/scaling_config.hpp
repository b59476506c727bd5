#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/time.hpp"

namespace reprise {

class Settings;

/// The autoscaling settings of one model. A replica is a node with all its workers, or one upstream.
struct ScalingConfig {
  /// Reads all but the sizes and the names. Throws an `Error` with the file and the line.
  void read_tuning(const Settings& table);
  void generate_names(std::string_view prefix);

  uint32_t min_replicas = 1;
  uint32_t max_replicas = 1;
  /// A worker is full at so many calls, running or queued, or when they need this share of its pool.
  uint32_t calls_per_worker = 16;
  double pool_share = 0.7;
  /// The work is averaged over `rise`, and the fleet keeps the largest size that it has needed within `hold`.
  Seconds rise{10};
  Seconds hold{300};
  /// How long a replica may take to join.
  Seconds start_timeout{600};
  /// The nodes that may be started and drained, in the order of preference. Others only count.
  std::vector<std::string> names;
};

}  // namespace reprise

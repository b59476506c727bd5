#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

#include "actors/cluster/config/settings.hpp"
#include "schema/limits.hpp"
#include "schema/time.hpp"

namespace reprise {

/// The autoscaling settings of one model. A replica is a node with all its workers, or one upstream.
struct ScalingConfig {
  /// Reads all but the sizes and the names. Throws an `Error` with the file and the line.
  void read_tuning(const Settings& table) {
    if (const auto calls = table.find("calls_per_worker"))
      calls_per_worker = static_cast<uint32_t>(calls->as_int(1, limits::most_depth));
    if (const auto share = table.find("pool_share")) {
      pool_share = share->as_number();
      const bool is_valid = pool_share >= 0.01 && pool_share <= 1;
      if (!is_valid) throw share->invalid(fmt::format("must be from 0.01 to 1, not {}", pool_share));
    }
    for (const auto& [key, span] :
         {std::pair("rise_s", &rise), {"hold_s", &hold}, {"start_s", &start_timeout}}) {
      if (const auto setting = table.find(key))
        *span = Seconds(setting->as_int(1, limits::longest_setting_s));
    }
  }

  void generate_names(std::string_view prefix) {
    // One more than can be wanted, so that a replica can start while another leaves.
    for (uint32_t number = 1; number <= max_replicas + 1; ++number)
      names.push_back(fmt::format("{}-{}", prefix, number));
  }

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

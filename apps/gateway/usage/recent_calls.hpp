#pragma once

#include <deque>
#include <vector>

#include "apps/gateway/usage/call_report.hpp"
#include "schema/util/json_writer.hpp"
#include "schema/util/percentile.hpp"

namespace reprise {

/// The cluster's latest calls, in about the order in which they ended.
using RecentCalls = std::deque<CallReport>;

/// A collection of values that reports percentiles.
class Distribution {
 public:
  void add(double value) { values_.push_back(value); }

  /// 0 if there are none.
  double percentile(double share) { return reprise::percentile(values_, share); }

  void write(JsonWriter& json, std::string_view key) {
    json.key(key).object([&] {
      json.field("p50", percentile(0.5));
      json.field("p90", percentile(0.9));
      json.field("max", percentile(1));
    });
  }

 private:
  std::vector<double> values_;
};

/// Returns 0 if `whole` is 0.
inline double share_of(double part, double whole) {
  return whole > 0 ? part / whole : 0;
}

}  // namespace reprise

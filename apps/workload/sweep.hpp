#pragma once

#include <functional>

#include "apps/workload/report.hpp"
#include "schema/error.hpp"

namespace reprise::workload {

/// An upper bound on one of a report's latencies.
struct LatencyTarget {
  /// Reads `ttft_p99_s=5`, or bare seconds, which are for `ttft_p90_s`. Throws an `Error`.
  static LatencyTarget parse(std::string_view text);

  Metric metric_in(const Report& report) const;
  /// The server must also answer 99% of the calls, so that it cannot pass by dropping them. A latency with no
  /// samples fails.
  bool is_held_by(const Report& report) const;

  std::string key = "ttft_p90_s";
  double max_s = 0;
};

/// The result of a search for the most sessions that hold a latency target.
struct Sweep {
  /// The result, in a sentence.
  std::string summary() const;

  LatencyTarget target;
  /// By their sessions.
  std::map<uint32_t, Report> runs;
  /// The most that held the target, or 0.
  uint32_t most_sessions = 0;
  /// The fewest that missed it, if any did.
  std::optional<uint32_t> fewest_missing;
  /// What ended it early, if anything did.
  std::optional<Error> failure;
};

/// Does one run with this many sessions. An `Error` ends the sweep, which keeps the runs before it.
using Trial = std::function<Report(uint32_t sessions)>;

/// Doubles the sessions from `first` until they miss the target or reach `max`, and then bisects, to one
/// session or 3%.
Sweep sweep(const LatencyTarget& target, uint32_t first, uint32_t max, const Trial& trial);

/// The members of a JSON object, which the caller opens and may add to.
void write_members(JsonWriter& json, const Sweep& sweep);
std::string as_text(const Sweep& sweep);

}  // namespace reprise::workload

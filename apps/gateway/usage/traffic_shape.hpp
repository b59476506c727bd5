#pragma once

#include "apps/gateway/usage/recent_calls.hpp"

namespace reprise {

/// Statistics of the recent completed calls. docs/reference/observability.md defines each figure.
struct TrafficShape {
  static TrafficShape of(const RecentCalls& recent);

  size_t calls = 0;
  size_t sessions = 0;
  double span_s = 0;
  double reuse = 0;
  /// Nothing if no session had a second call.
  std::optional<double> prefix_stability;
  Distribution prompt_tokens;
  Distribution chain_calls;
  Distribution fan_out;
  Distribution pause_s;
  double burstiness = 0;
  double idle_share = 0;
  double input_to_output = 0;

  /// The shares of the computed prompt tokens that a changed prompt, an eviction and a lost worker caused.
  double changed_share = 0;
  double evicted_share = 0;
  double lost_share = 0;
  /// The share of TTFT spent queued.
  double queue_share = 0;
  /// How many workers the long cold prompts keep busy.
  double cold_workers = 0;
  /// The share of calls that were `interactive` while their flow had another in flight.
  double unlabelled_share = 0;
};

/// The features that the cluster already uses, which are not advised again.
struct ClusterFeatures {
  size_t workers = 0;
  bool has_upstreams = false;
  bool has_shards = false;
  bool has_scaler = false;
  bool is_disaggregated = false;
  bool has_speculative_decoding = false;
};

struct Advice {
  std::string setting;
  std::string reason;
};

std::vector<Advice> advise(TrafficShape& shape, const ClusterFeatures& features);

/// The shape and the advice, as a JSON object.
std::string traffic_report(const RecentCalls& recent, const ClusterFeatures& features);

}  // namespace reprise

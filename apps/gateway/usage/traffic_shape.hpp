#pragma once

#include "apps/gateway/usage/recent_calls.hpp"

namespace reprise {

/// What the calls that completed say of the traffic. docs/reference/observability.md defines each figure.
struct TrafficShape {
  static TrafficShape of(const RecentCalls& recent);

  size_t calls = 0;
  size_t sessions = 0;
  double span_s = 0;
  double reuse = 0;
  /// Nothing if no session had a second call.
  std::optional<double> prefix_stability;
  Sample prompt_tokens;
  Sample chain_calls;
  Sample fan_out;
  Sample pause_s;
  double burstiness = 0;
  double idle_share = 0;
  double input_to_output = 0;

  /// Of the prompt tokens that were computed: those that a changed prompt, an eviction or a lost worker cost.
  double changed_share = 0;
  double evicted_share = 0;
  double lost_share = 0;
  /// Of the time to the first token.
  double queue_share = 0;
  /// How many workers the long cold prompts keep busy.
  double cold_workers = 0;
  /// Of the calls, those that were `interactive` in a flow which had several at once.
  double unlabelled_share = 0;
};

/// What the cluster has already.
struct ClusterFeatures {
  size_t workers = 0;
  bool has_upstreams = false;
  bool has_shards = false;
  bool has_scaler = false;
  bool has_roles = false;
  bool guesses = false;
};

struct Advice {
  std::string setting;
  std::string reason;
};

std::vector<Advice> advise(TrafficShape& shape, const ClusterFeatures& equipment);

/// The shape and the advice, as a JSON object.
std::string traffic_report(const RecentCalls& recent, const ClusterFeatures& equipment);

}  // namespace reprise

#pragma once

#include "actors/router/routing_policy.hpp"

namespace reprise {

/// The seconds that a job would add on a worker: its own latency, and the delay to the others there. TTFT
/// counts four times.
double predicted_s(const RouteRequest& request, const Candidate& candidate);

/// Chooses a worker for the remote prefill of a job that goes to `worker`. None if little of the prompt is
/// uncached, or if local prefill is faster.
std::optional<size_t> choose_prefiller(const RouteRequest& request, const Candidate& worker,
                                       std::span<const Candidate> prefillers);

/// The default routing policy. It sends a job where it adds the fewest predicted seconds: queueing, fetching
/// or computing what is not on that device, decoding, and the delay to the sequences there.
///
/// It binds late. A job waits for the worker that has its prefix while that seems quicker than starting on
/// another, and a fork waits for its prefix to be computed before it picks a worker, which can then fetch it.
class LeastCost : public RoutingPolicy {
 public:
  /// With `reserves_an_upstream`, one upstream is kept free of a flood's long prompts while there is
  /// interactive traffic.
  explicit LeastCost(bool reserves_an_upstream = true) : reserves_an_upstream_(reserves_an_upstream) {}

  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override;

 private:
  bool reserves_an_upstream_;
};

}  // namespace reprise

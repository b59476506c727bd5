#pragma once

#include "actors/router/routing_policy.hpp"

namespace reprise {

/// The seconds that a job would add on a worker: its own, and those that it costs the others there. Those
/// before its first token count four times.
double predicted_s(const RouteRequest& request, const Candidate& candidate);

/// Which of `prefillers` should compute the prompt of a job that goes to `worker`. None if little of it is
/// cold, or if the worker would have it sooner by itself.
std::optional<size_t> choose_prefiller(const RouteRequest& request, const Candidate& worker,
                                       std::span<const Candidate> prefillers);

/// Sends a job where it adds the fewest predicted seconds: its wait, the fetching or computing of what is not
/// on that device, its reply, and the delay to the sequences there.
///
/// It binds late. It waits for a warm worker for as long as that seems quicker than starting on a cold one,
/// and a fork waits for its prefix to be computed before it picks a worker, which can then fetch it.
class LeastCost : public RoutingPolicy {
 public:
  /// With `spares_an_engine`, a flood leaves one upstream free of its long prompts while people are about.
  explicit LeastCost(bool spares_an_engine = true) : spares_an_engine_(spares_an_engine) {}

  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override;

 private:
  bool spares_an_engine_;
};

}  // namespace reprise

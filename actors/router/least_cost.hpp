#pragma once

#include "actors/router/routing_policy.hpp"

namespace reprise {

/// Sends a job where it adds the fewest predicted seconds: its wait behind other prompts, its own prefill,
/// and the delay that this causes the sequences there. It would rather wait for a warm worker than start on a
/// cold one, for as long as that seems quicker.
class LeastCost : public RoutingPolicy {
 public:
  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override;
};

}  // namespace reprise

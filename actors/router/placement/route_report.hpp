#pragma once

#include "actors/router/routing_policy.hpp"
#include "schema/explanation.hpp"

namespace reprise {

/// Reports the chosen worker and the next best, with the cost that `LeastCost` predicts for each, whichever
/// policy chose.
RouteReport report_route(const RouteRequest& request, std::span<const Candidate> candidates,
                         const Route& route);

}  // namespace reprise

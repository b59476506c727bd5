#pragma once

#include "actors/router/routing_policy.hpp"
#include "schema/explanation.hpp"

namespace reprise {

/// The chosen worker and its nearest rivals, with what `LeastCost` predicts of each, whichever policy chose.
RouteReport report_route(const RouteRequest& request, std::span<const Candidate> candidates,
                         const Route& route);

}  // namespace reprise

#pragma once

#include "actors/router/placement/least_cost.hpp"
#include "actors/router/routing_policy.hpp"
#include "actors/router/tuning.hpp"
#include "schema/explanation.hpp"

namespace reprise {

/// Reports the chosen worker and the next best, with the cost that `LeastCost` predicts for each, whichever
/// policy chose.
inline RouteReport report_route(const RouteRequest& request, std::span<const Candidate> candidates,
                                const Route& route) {
  Shortlist cheapest = route.cheapest;
  if (cheapest.entries().empty()) {
    for (size_t index = 0; index < candidates.size(); ++index)
      cheapest.consider(index, predicted_s(request, candidates[index]));
  }

  RouteReport report{.workers = static_cast<uint32_t>(candidates.size()),
                     .fetch = route.fetch,
                     .waited_s = Seconds(request.waited).count()};
  report.options.reserve(tuning::route_alternatives + 1);
  const auto show = [&](const Candidate& worker) {
    report.options.push_back({std::string(worker.name), predicted_s(request, worker), worker.tokens,
                              worker.load.sequences, worker.has_room});
  };
  show(candidates[route.worker]);
  for (const Shortlist::Entry& alternative : cheapest.entries()) {
    if (alternative.worker != route.worker && alternative.worker < candidates.size() &&
        report.options.size() <= tuning::route_alternatives)
      show(candidates[alternative.worker]);
  }
  return report;
}

}  // namespace reprise

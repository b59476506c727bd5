#pragma once

#include <ostream>
#include <string>
#include <variant>
#include <vector>

#include "actors/router/router.hpp"
#include "actors/runtime/supervisor.hpp"
#include "apps/sim/fleet_spec.hpp"
#include "apps/workload/load_generator.hpp"

namespace reprise::sim {

/// Routing by another project's router, in front of first-come-first-served engines.
struct RivalRouting {
  /// One of `rival_names`.
  std::string name;
  /// Whether blocks move between its workers, as ours do.
  bool is_pooled = false;
};

/// Routing by Reprise's router.
struct OwnRouting {
  PolicyMaker make_policy;
  /// As in front of vLLM: the engines are first come, first served, the host memory is given to shards, and
  /// blocks move only through those.
  bool is_via_shards = false;
  /// Switches for ablations.
  bool has_fairness = true;
  bool has_retention = true;
};

struct Scenario {
  FleetSpec fleet;
  workload::Plan plan;
  std::variant<OwnRouting, RivalRouting> routing;
  /// More actors for the router's node.
  std::vector<ChildSpec> extra_actors;
  /// Where to write a line for each call, if anywhere.
  std::ostream* call_log = nullptr;
  /// Called now and then with the virtual time.
  std::function<void(Seconds)> on_progress;
};

/// Runs the production actors through a scenario, on the calling thread. The report has no title.
workload::Report simulate(const Scenario& scenario);

}  // namespace reprise::sim

#pragma once

#include <map>
#include <set>

#include "actors/runtime/scheduler.hpp"
#include "apps/sim/faults/journal.hpp"
#include "apps/sim/faults/tap.hpp"
#include "schema/block_key.hpp"

namespace reprise::sim::faults {

/// The blocks, jobs and buffers seen on the links, which are checked for leaks at the end.
struct LinkObservations {
  /// Every block that a router has been told of.
  std::set<BlockKey> keys;
  /// By the worker that they were sent to.
  std::map<Address, std::set<AttemptId>> jobs;
  /// Each piece of bulk memory, with the name of the node that took or received it.
  std::vector<std::pair<std::string, std::weak_ptr<const void>>> bulks;
};

/// A read-only tap that infers from the messages of `node` which recovery paths run.
std::unique_ptr<Tap> make_link_monitor(std::string node, const Scheduler& clock, Counts<Recovery>& recoveries,
                                       LinkObservations& observed);

}  // namespace reprise::sim::faults

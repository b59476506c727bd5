#pragma once

#include <map>
#include <set>

#include "actors/runtime/scheduler.hpp"
#include "apps/sim/faults/journal.hpp"
#include "apps/sim/faults/tap.hpp"
#include "schema/block_key.hpp"

namespace reprise::sim::faults {

/// What has been seen on the links that might be left behind.
struct Traces {
  /// Every block that a router has been told of.
  std::set<BlockKey> keys;
  /// By the worker that they were sent to.
  std::map<Address, std::set<AttemptId>> jobs;
  /// Each piece of bulk memory, with the name of the node that took or received it.
  std::vector<std::pair<std::string, std::weak_ptr<const void>>> bulks;
};

/// A tap that changes nothing. From the messages of `node` it tells which recovery paths run.
std::unique_ptr<Tap> make_witness(std::string node, const Scheduler& clock, Counts<Recovery>& recoveries,
                                  Traces& traces);

}  // namespace reprise::sim::faults

#pragma once

#include <map>
#include <set>

#include "actors/router/routing_policy.hpp"
#include "actors/runtime/actor.hpp"
#include "apps/sim/faults/link_monitor.hpp"
#include "apps/sim/faults/script.hpp"
#include "schema/job.capnp.h"

namespace reprise::sim::faults {

/// What a router showed its policy of one worker.
struct CandidateSnapshot {
  std::string worker;
  Load load;
  ByTier<uint32_t> tokens;
};

/// By probe: a job that is sent only to learn what a router believes.
using Sightings = std::map<CallId, std::vector<CandidateSnapshot>>;

/// `policy`, except that it writes down what it is shown of a probe, and defers that.
std::unique_ptr<RoutingPolicy> probed(std::unique_ptr<RoutingPolicy> policy, Sightings& sightings);

/// Checks that a quiet cluster has nothing left over, and that its routers know where its blocks are. It uses
/// only what any actor may: messages, events, and a routing policy's view.
///
/// It looks twice. In between it gives each worker a job that needs every page, which also uncovers the
/// shards' blocks, since a policy is shown only the nearest copy.
class Inspector : public Actor {
 public:
  Inspector(const Shape& shape, const Traces& traces, const Sightings& sightings, Journal& journal)
      : shape_(shape), traces_(traces), sightings_(sightings), journal_(journal) {}

  bool is_over() const { return is_over_; }

 private:
  /// For each worker, by name, the nearest tier that has a block.
  using Whereabouts = std::map<std::string, Tier>;

  struct Probe {
    Member router;
    size_t blocks = 0;
    Whereabouts expected;
  };

  void start() override;
  void on_blocks(wire::BlockEvent::Reader event);
  void on_load(wire::LoadEvent::Reader event);
  void on_progress(wire::Progress::Reader progress);
  void on_rejected(wire::Rejected::Reader rejected);

  void ask_holders();
  void ask_for_jobs();
  void check_holders();
  Whereabouts whereabouts_of(const BlockKey& key) const;
  void probe_indices();
  void send_probe(Probe probe, std::span<const BlockKey> keys, uint64_t tenant);
  void check_probes();
  void check_sighting(const Probe& probe, const CandidateSnapshot& sighting);
  void fill_pools();
  void await_pools(Time deadline);
  void breach(Promise promise, const std::string& how) { journal_.breach(now(), promise, how); }

  const Shape& shape_;
  const Traces& traces_;
  const Sightings& sightings_;
  Journal& journal_;

  /// By holder and tier, from their snapshots.
  std::map<Address, ByTier<std::set<BlockKey>>> held_;
  std::map<Address, Load> loads_;
  /// The jobs that their workers have not yet disowned, and the workers that have not yet filled their pools.
  std::set<AttemptId> suspects_;
  std::map<Address, std::string> filling_;
  std::map<CallId, Probe> probes_;
  bool has_filled_pools_ = false;
  bool is_over_ = false;
};

}  // namespace reprise::sim::faults

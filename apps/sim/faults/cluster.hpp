#pragma once

#include "apps/sim/faults/bugs.hpp"
#include "apps/sim/faults/conditions.hpp"
#include "apps/sim/faults/inspector.hpp"
#include "apps/sim/world.hpp"

namespace reprise::sim::faults {

class FragileDisk;

/// A world of a given shape, and the means to harm it. Its methods are called between runs of the scheduler.
class Cluster {
 public:
  /// Starts every node.
  Cluster(uint64_t seed, const Shape& shape, Bug bug, Journal& journal);

  /// Says whether it struck: a fault passes over a node that is down, or that has it already.
  bool strike(const ScheduledFault& mishap);
  void heal(const ScheduledFault& mishap);

  World& world() { return world_; }
  const Conditions& conditions() const { return conditions_; }
  std::unique_ptr<Inspector> make_inspector();

 private:
  Time now() const { return world_.scheduler.now(); }
  std::unique_ptr<Transport> tap(std::unique_ptr<Transport> transport);
  void start(const std::string& node);
  std::string_view role_of(const std::string& node) const;
  std::unique_ptr<Actor> make_actor(const std::string& node);
  /// Says whether there was anything to harm.
  bool inflict(const ScheduledFault& mishap);
  bool crash_actor(const std::string& node);
  void lay_cuts();

  const Shape& shape_;
  Bug bug_;
  Journal& journal_;
  Conditions conditions_;
  Traces traces_;
  Sightings sightings_;
  /// The nodes whose actor is due to be made: they have just started, or it was made to crash.
  std::set<std::string> awaited_;
  std::map<std::string, std::shared_ptr<FragileDisk>> disks_;
  /// Last, since its actors use the rest until they have ended.
  World world_;
};

}  // namespace reprise::sim::faults

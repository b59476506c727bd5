#pragma once

#include "actors/scaler/scaler.hpp"
#include "apps/sim/world.hpp"

namespace reprise::sim {

/// A simulated cloud provider for the scaler. A node has a cold start, and is billed from request to exit.
class SimulatedCloud {
 public:
  using ChildFactory = std::function<std::vector<ChildSpec>(const std::string& name)>;

  /// Its nodes dial `seed`, and run the actors from `make_children`.
  SimulatedCloud(World& world, std::string seed, Duration cold_start, ChildFactory make_children)
      : world_(world),
        seed_(std::move(seed)),
        cold_start_(cold_start),
        make_children_(std::move(make_children)) {}

  void start_at_once(const std::string& name) { boot(name, lease()); }

  Provider provider() {
    return {[this](const std::string& name, const Provider::Done& done) {
      world_.scheduler.after(cold_start_, [=, this, index = lease()] {
        boot(name, index);
        done({});
      });
    }};
  }

  double mean_nodes(Time from, Time until) const {
    Seconds paid{};
    for (const Lease& each : leases_)
      paid += std::max(std::min(each.until, until) - std::max(each.from, from), Duration());
    return paid / (until - from);
  }

 private:
  struct Lease {
    Time from;
    Time until = Time::max();
  };

  size_t lease() {
    leases_.push_back({world_.scheduler.now()});
    return leases_.size() - 1;
  }

  void boot(const std::string& name, size_t index) {
    world_.start(name, make_children_(name), {seed_},
                 [this, index] { leases_[index].until = world_.scheduler.now(); });
  }

  World& world_;
  std::string seed_;
  Duration cold_start_;
  ChildFactory make_children_;
  std::vector<Lease> leases_;
};

}  // namespace reprise::sim

#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "actors/runtime/tuning.hpp"
#include "schema/cluster.capnp.h"

namespace reprise {

/// How a supervisor makes one of its children.
struct ChildSpec {
  Member member;
  /// Called again for each restart, in the supervisor's turn, so anything slow is done beforehand and shared.
  std::function<std::unique_ptr<Actor>()> make;
};

/// How a supervisor drains the children that are dismissed.
struct DrainPolicy {
  /// How long each may take before it is stopped.
  Duration timeout = tuning::drain_timeout;
  /// Children drain in ascending phases, each phase after the one before has ended.
  size_t (*phase)(const Member&) = [](const Member& /*child*/) { return size_t{0}; };
  /// Whether a child only serves its siblings, and so is dismissed with the last of them.
  bool (*is_auxiliary)(const Member&) = [](const Member& /*child*/) { return false; };
  /// Called when every child has been dismissed and has ended.
  std::function<void()> on_empty;
};

/// The actor that starts its children and restarts each that ends, with exponential backoff. It takes
/// `Dismiss` (cluster.capnp).
class Supervisor : public Actor {
 public:
  /// Constructs each actor here, so that a constructor's error reaches the caller.
  explicit Supervisor(std::vector<ChildSpec> specs, DrainPolicy drain = {});

 private:
  struct Child {
    /// Its member has no address while it does not run.
    ChildSpec spec;
    std::unique_ptr<Actor> first;
    Time started;
    Duration backoff{};
    bool is_dismissed = false;
    bool is_draining = false;
  };

  void start() override;
  void on_down(const Address& peer) override;
  void on_dismiss(wire::Dismiss::Reader dismiss);
  void launch(Child& child, std::unique_ptr<Actor> actor);
  void restart_later(Child& child);
  void drain_next();
  void drain(Child& child);

  std::vector<Child> children_;
  DrainPolicy drain_;
};

}  // namespace reprise

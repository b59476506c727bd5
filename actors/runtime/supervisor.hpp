#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "actors/runtime/tuning.hpp"
#include "schema/cluster.capnp.h"

namespace reprise {

/// An actor to keep alive.
struct ChildSpec {
  Member member;
  /// Called again for each restart, in the supervisor's turn, so anything slow is done beforehand and shared.
  std::function<std::unique_ptr<Actor>()> make;
};

/// Starts actors, and restarts each that ends after a pause, which doubles while it keeps failing.
///
/// Takes `Dismiss` (cluster.capnp). Those that are dismissed together drain in turns, each before what it
/// uses.
class Supervisor : public Actor {
 public:
  /// Makes each actor here, so that one that cannot be made is an error for the caller. When every one has
  /// been dismissed and has ended, it calls `on_empty`.
  explicit Supervisor(std::vector<ChildSpec> charges, Duration drain_wait = tuning::drain_wait,
                      std::function<void()> on_empty = {});

 private:
  struct Child {
    /// Its member has no address while it does not run.
    ChildSpec charge;
    std::unique_ptr<Actor> first;
    Time started;
    Duration pause{};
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
  Duration drain_wait_;
  std::function<void()> on_empty_;
};

}  // namespace reprise

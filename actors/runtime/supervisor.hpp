#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "actors/runtime/actor.hpp"

namespace reprise {

/// An actor to keep alive.
struct Charge {
  Member member;
  /// Called again for each restart, in the supervisor's turn, so anything slow is done beforehand and shared.
  std::function<std::unique_ptr<Actor>()> make;
};

/// Starts actors, and restarts each that ends after a pause, which doubles while it keeps failing.
class Supervisor : public Actor {
 public:
  /// Makes each actor here, so that one that cannot be made is an error for the caller.
  explicit Supervisor(std::vector<Charge> charges);

 private:
  struct Child {
    Charge charge;
    std::unique_ptr<Actor> first;
    Time started;
    Duration pause{};
  };

  void start() override;
  void on_down(const Address& peer) override;
  void launch(Child& child, std::unique_ptr<Actor> actor);
  void restart_later(Child& child);

  std::vector<Child> children_;
};

}  // namespace reprise

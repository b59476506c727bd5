#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "actors/runtime/actor.hpp"

namespace reprise {

/// Turns an actor's methods into callbacks for any thread. Unlike a bare `Door`, they hold nothing of the
/// runtime once the binder is destroyed, so a stalled thread may keep them for longer than the scheduler
/// lives.
class CallbackBinder {
 public:
  CallbackBinder() = default;
  CallbackBinder(const CallbackBinder&) = delete;
  CallbackBinder& operator=(const CallbackBinder&) = delete;
  ~CallbackBinder() { lead_to(std::nullopt); }

  void lead_to(std::optional<Door> door) {
    const std::scoped_lock lock(way_->mutex);
    way_->door = std::move(door);
  }

  /// A callback that runs `handler`, with its arguments, in the actor's turn.
  auto operator()(auto handler) const {
    return [way = way_, handler = std::move(handler)](auto... arguments) {
      const std::scoped_lock lock(way->mutex);
      if (way->door) way->door->post([handler, ... values = std::move(arguments)] { handler(values...); });
    };
  }

 private:
  struct Way {
    std::mutex mutex;
    std::optional<Door> door;
  };

  std::shared_ptr<Way> way_ = std::make_shared<Way>();
};

}  // namespace reprise

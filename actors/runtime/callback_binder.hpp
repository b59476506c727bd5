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
  ~CallbackBinder() { attach(std::nullopt); }

  void attach(std::optional<Door> door) {
    const std::scoped_lock lock(target_->mutex);
    target_->door = std::move(door);
  }

  /// A callback that runs `handler`, with its arguments, in the actor's turn.
  auto operator()(auto handler) const {
    return [target = target_, handler = std::move(handler)](auto... arguments) {
      const std::scoped_lock lock(target->mutex);
      if (target->door)
        target->door->post([handler, ... values = std::move(arguments)] { handler(values...); });
    };
  }

 private:
  struct Target {
    std::mutex mutex;
    std::optional<Door> door;
  };

  std::shared_ptr<Target> target_ = std::make_shared<Target>();
};

}  // namespace reprise

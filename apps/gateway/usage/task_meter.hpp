#pragma once

#include <map>
#include <vector>

#include "apps/gateway/usage/call_report.hpp"
#include "schema/limits.hpp"

namespace reprise {

/// Sums calls into tasks. A task runs from a user's message to the reply that ends the agent's turn.
class TaskMeter {
 public:
  struct Task {
    std::string model;
    WallTime began;
    WallTime ended;
    Cost cost;
  };

  /// Adds a completed call. Returns its task if the call ends it.
  std::optional<Task> add(const CallReport& call, const Cost& cost) {
    const auto open = open_.try_emplace(call.task, call.model, call.began).first;
    Task& task = open->second;
    task.began = std::min(task.began, call.began);
    task.ended = std::max(task.ended, call.ended());
    task.cost += cost;
    if (call.ends_task) return std::move(open_.extract(open).mapped());
    if (open_.size() > limits::metered_tasks) open_.erase(open);
    return std::nullopt;
  }

  /// Removes and returns the tasks whose tool results never came. Each ends at its last call.
  std::vector<Task> take_abandoned(WallTime now) {
    std::vector<Task> abandoned;
    for (auto open = open_.begin(); open != open_.end();) {
      if (const auto task = open++; now - task->second.ended > limits::session_idle)
        abandoned.push_back(std::move(open_.extract(task).mapped()));
    }
    return abandoned;
  }

 private:
  std::map<uint64_t, Task> open_;
};

}  // namespace reprise

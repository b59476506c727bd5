#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_set>

#include "actors/router/routing_policy.hpp"

namespace reprise {

/// What a router knows of one worker: its blocks, its load, and the jobs on their way to it.
class WorkerView {
 public:
  WorkerView(std::string name, std::string model) : name_(std::move(name)), model_(std::move(model)) {}

  const std::string& name() const { return name_; }
  const std::string& model() const { return model_; }
  /// 0 until it has reported.
  uint32_t context_tokens() const { return load_.context_tokens; }

  /// Says whether the index is in step. After a gap it is not, and events are ignored until a snapshot.
  bool apply(uint64_t number, bool is_snapshot, const BlockChanges& changes);
  void report(const Load& load, std::span<const AttemptId> received);
  /// Counts a job against this worker until its own reports do.
  void dispatched(const RouteRequest& request, uint32_t cached_tokens);

  /// Whether it could start even the smallest job.
  bool has_any_room() const { return has_room(expected_load(), 1); }
  Candidate appraise(const RouteRequest& request) const;

 private:
  Load expected_load() const;
  uint32_t pages_for(uint32_t tokens) const;
  static bool has_room(const Load& load, uint32_t new_pages);

  std::string name_;
  std::string model_;
  Load load_;
  std::unordered_set<BlockKey> blocks_;
  std::optional<uint64_t> last_event_;
  /// The blocks of dispatched prompts that are not stored yet, so that forks follow the first of them.
  std::unordered_set<BlockKey> promised_;
  /// The uncached tokens of each job that the worker has not reported yet.
  std::map<AttemptId, uint32_t> unreported_;
};

}  // namespace reprise

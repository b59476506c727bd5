#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/worker/worker_options.hpp"
#include "apps/sim/faults/journal.hpp"
#include "gpu/timed/timed_engine.hpp"
#include "schema/call.hpp"

namespace reprise::sim::faults {

/// The node of the sessions and their caller. The promises hold while it lives, so it is spared.
inline constexpr const char* front = "front";
inline constexpr uint64_t tenants = 3;

/// A cluster. Each router, worker and shard has a node of its own, and that node's name.
struct Shape {
  std::vector<std::string> nodes() const;
  std::string describe() const;

  std::vector<std::string> routers;
  std::vector<std::string> workers;
  std::vector<std::string> shards;
  TimedOptions engine;
  WorkerOptions worker;
  /// For each shard. It may lack either tier.
  size_t ram_blocks = 0;
  size_t disk_blocks = 0;
  bool routes_round_robin = false;
  /// The first worker has the role `prefill`, and the others `decode`.
  bool has_prefiller = false;
};

/// What a choice comes to without faults.
struct Answer {
  std::string text;
  uint32_t tokens = 0;
  Finish finish = Finish::length;
};

struct Turn {
  /// After the turn before, or the start of the trial.
  Duration pause{};
  Call call;
  /// For each choice. A prefetch has none.
  std::vector<Answer> answers;
  /// How long the reader takes nothing.
  Duration reader_absence{};
  std::optional<Duration> cancel_after;
  /// It cancels by closing the session, and the next turn opens another.
  bool hangs_up = false;
};

using Conversation = std::vector<Turn>;

struct ScheduledFault {
  std::string describe() const;

  Fault fault{};
  Duration start{};
  Duration length{};
  std::string node;
  /// The far end of a cut link, or of a malformed packet's way.
  std::string peer;
  /// Of every link, in a `delay`.
  Duration delay{};
};

/// All that a seed decides before its trial begins.
struct Script {
  static Script draw(uint64_t seed);

  Shape shape;
  std::vector<Conversation> conversations;
  std::vector<ScheduledFault> mishaps;
  /// A short call of a new tenant, made as the last fault ends.
  Turn newcomer;
};

}  // namespace reprise::sim::faults

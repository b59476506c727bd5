#pragma once

#include <span>
#include <vector>

#include "actors/kv/tuning.hpp"
#include "actors/runtime/composite_actor.hpp"
#include "schema/blocks.hpp"
#include "schema/job_wire.hpp"
#include "schema/load.hpp"

namespace reprise {

/// Publishes the numbered `BlockEvent`s of a built-in worker, an upstream or a shard. Routers build their
/// prefix index from them, and ask for a snapshot when they see a gap in the numbers.
class BlockEventPublisher {
 public:
  explicit BlockEventPublisher(CompositeActor& actor) : actor_(actor) {}

  /// Publishes an empty event every `tuning::block_heartbeat_period`, so that a lost last event shows as a
  /// gap.
  void start_heartbeat() {
    actor_.after(tuning::block_heartbeat_period, [this] {
      ++number_;
      actor_.publish(event({}, false));
      start_heartbeat();
    });
  }

  /// Does nothing if there are no changes.
  void publish(std::vector<BlockChanges> changes) {
    std::erase_if(changes, [](const BlockChanges& tier) { return tier.empty(); });
    if (changes.empty()) return;
    ++number_;
    actor_.publish(event(changes, false));
  }

  /// Replaces all that subscribers have been told.
  void publish_snapshot(std::span<const BlockChanges> held) {
    ++number_;
    actor_.publish(snapshot(held));
  }

  /// The first event for a new subscriber.
  Message snapshot(std::span<const BlockChanges> held) const { return event(held, true); }

 private:
  Message event(std::span<const BlockChanges> changes, bool is_snapshot) const {
    return Message::of<wire::BlockEvent>([&](auto out) { wire::write(out, number_, is_snapshot, changes); });
  }

  CompositeActor& actor_;
  uint64_t number_ = 0;
};

inline Message load_event(const Load& load, std::span<const JobReport> jobs = {}) {
  return Message::of<wire::LoadEvent>([&](auto out) {
    wire::write(out, load);
    wire::write_list(out.initJobs(jobs.size()), jobs, wire::writer);
  });
}

}  // namespace reprise

#include "actors/kv/event_publisher.hpp"

#include "actors/kv/tuning.hpp"
#include "schema/job_wire.hpp"

namespace reprise {

void BlockEventPublisher::start_heartbeat() {
  actor_.after(tuning::block_heartbeat_period, [this] {
    ++number_;
    actor_.publish(event({}, false));
    start_heartbeat();
  });
}

void BlockEventPublisher::publish(std::vector<BlockChanges> changes) {
  std::erase_if(changes, [](const BlockChanges& tier) { return tier.empty(); });
  if (changes.empty()) return;
  ++number_;
  actor_.publish(event(changes, false));
}

void BlockEventPublisher::publish_snapshot(std::span<const BlockChanges> held) {
  ++number_;
  actor_.publish(snapshot(held));
}

Message BlockEventPublisher::event(std::span<const BlockChanges> changes, bool is_snapshot) const {
  return Message::of<wire::BlockEvent>([&](auto out) { wire::write(out, number_, is_snapshot, changes); });
}

Message load_event(const Load& load, std::span<const JobReport> jobs) {
  return Message::of<wire::LoadEvent>([&](auto out) {
    wire::write(out, load);
    wire::write_list(out.initJobs(jobs.size()), jobs, wire::writer);
  });
}

}  // namespace reprise

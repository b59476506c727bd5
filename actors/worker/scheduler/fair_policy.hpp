#pragma once

#include "actors/tuning.hpp"
#include "actors/worker/scheduler/scheduling_policy.hpp"
#include "schema/util/fair_queue.hpp"

namespace reprise {

/// The scheduling policy that gives each flow its share of the device's time. Among flows in credit,
/// interactive requests go first, then decoding, short prompts, and the flows that have been served least.
class FairPolicy : public SchedulingPolicy {
 public:
  explicit FairPolicy(uint32_t step_tokens) : step_tokens_(step_tokens) {}

  bool protects_interactive() const override { return true; }
  void order(std::vector<ReadySequence>& ready, bool is_timed) override;
  void charge(std::span<const ScheduledSequence> scheduled, Duration elapsed) override;

 private:
  uint32_t step_tokens_;
  /// Holds the contenders from `order` until `charge`, and the flows' accounts always.
  FairQueue<Sequence*> queue_{Seconds(tuning::fair_quantum).count()};
};

}  // namespace reprise

#pragma once

#include <algorithm>
#include <tuple>

#include "actors/tuning.hpp"
#include "actors/worker/scheduler/scheduling_policy.hpp"
#include "schema/util/fair_queue.hpp"

namespace reprise {

/// The scheduling policy that gives each flow its share of the device's time. Among flows within their fair
/// share, interactive requests go first, then decoding, short prompts, and the flows that have been served
/// least.
class FairPolicy : public SchedulingPolicy {
 public:
  explicit FairPolicy(uint32_t step_tokens) : step_tokens_(step_tokens) {}

  bool protects_interactive() const override { return true; }

  void order(std::vector<ReadySequence>& ready, bool is_step_time_limited) override {
    for (const ReadySequence& entry : std::exchange(ready, {}))
      queue_.push(entry.sequence->flow(), entry.sequence);
    queue_.visit([&](Sequence* sequence, bool within_fair_share) {
      ready.push_back({sequence, within_fair_share});
      return true;
    });

    enum Turn { interactive_decoding, interactive_prefill, decoding, within_fair_share, over_fair_share };
    const auto precedence = [&](const ReadySequence& entry) -> std::tuple<Turn, uint32_t, double> {
      const Sequence& sequence = *entry.sequence;
      // In a step with no time limit, a decode token costs the others next to nothing.
      if (sequence.is_decoding() && !is_step_time_limited) return {decoding, 0, 0};
      if (!entry.within_fair_share) return {over_fair_share, 0, 0};
      if (sequence.is_decoding()) return {sequence.is_interactive() ? interactive_decoding : decoding, 0, 0};
      const uint32_t size = std::min(sequence.pending_tokens(), step_tokens_);
      if (sequence.is_interactive()) return {interactive_prefill, size, 0};
      return {within_fair_share, size, sequence.job().routing_hints.flow_service_s};
    };
    std::ranges::stable_sort(ready, {}, precedence);
  }

  void charge(std::span<const ScheduledSequence> scheduled, Duration /*elapsed*/) override {
    for (const ScheduledSequence& item : scheduled) queue_.charge(item.sequence->flow(), item.seconds);
    queue_.erase_if([](Sequence* /*any*/) { return true; });
  }

 private:
  uint32_t step_tokens_;
  /// Holds the contenders from `order` until `charge`, and the flows' accounts always.
  FairQueue<Sequence*> queue_{Seconds(tuning::fair_quantum).count()};
};

}  // namespace reprise

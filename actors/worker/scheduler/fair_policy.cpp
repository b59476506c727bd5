#include "actors/worker/scheduler/fair_policy.hpp"

#include <algorithm>
#include <tuple>

namespace reprise {

void FairPolicy::order(std::vector<ReadySequence>& ready, bool is_timed) {
  for (const ReadySequence& entry : std::exchange(ready, {}))
    queue_.push(entry.sequence->flow(), entry.sequence);
  queue_.visit([&](Sequence* sequence, bool in_credit) {
    ready.push_back({sequence, in_credit});
    return true;
  });

  enum Turn { interactive_decoding, interactive_prefill, decoding, in_credit, out_of_credit };
  const auto precedence = [&](const ReadySequence& entry) -> std::tuple<Turn, uint32_t, double> {
    const Sequence& sequence = *entry.sequence;
    // In a step with no time limit, a decode token costs the others next to nothing.
    if (sequence.is_decoding() && !is_timed) return {decoding, 0, 0};
    if (!entry.in_credit) return {out_of_credit, 0, 0};
    if (sequence.is_decoding()) return {sequence.is_interactive() ? interactive_decoding : decoding, 0, 0};
    const uint32_t size = std::min(sequence.pending_tokens(), step_tokens_);
    if (sequence.is_interactive()) return {interactive_prefill, size, 0};
    return {in_credit, size, sequence.job().routing_hints.flow_service_s};
  };
  std::ranges::stable_sort(ready, {}, precedence);
}

void FairPolicy::charge(std::span<const ScheduledSequence> scheduled, Duration /*elapsed*/) {
  for (const ScheduledSequence& item : scheduled) queue_.charge(item.sequence->flow(), item.seconds);
  queue_.erase_if([](Sequence* /*any*/) { return true; });
}

}  // namespace reprise

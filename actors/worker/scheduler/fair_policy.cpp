#include "actors/worker/scheduler/fair_policy.hpp"

#include <algorithm>
#include <tuple>

namespace reprise {

void FairPolicy::order(std::vector<Contender>& contenders, bool is_timed) {
  for (const Contender& contender : std::exchange(contenders, {}))
    queue_.push(contender.sequence->flow(), contender.sequence);
  queue_.visit([&](Sequence* sequence, bool in_credit) {
    contenders.push_back({sequence, in_credit});
    return true;
  });

  enum Turn { person_decoding, person, decoding, in_credit, out_of_credit };
  const auto precedence = [&](const Contender& contender) -> std::tuple<Turn, uint32_t, double> {
    const Sequence& sequence = *contender.sequence;
    // In a step with no time limit, a decode token costs the others next to nothing.
    if (sequence.is_decoding() && !is_timed) return {decoding, 0, 0};
    if (!contender.in_credit) return {out_of_credit, 0, 0};
    if (sequence.is_decoding()) return {sequence.is_interactive() ? person_decoding : decoding, 0, 0};
    const uint32_t size = std::min(sequence.pending_tokens(), step_tokens_);
    if (sequence.is_interactive()) return {person, size, 0};
    return {in_credit, size, sequence.job().guidance.flow_service_s};
  };
  std::ranges::stable_sort(contenders, {}, precedence);
}

void FairPolicy::charge(std::span<const Share> shares, Duration /*elapsed*/) {
  for (const Share& share : shares) queue_.charge(share.sequence->flow(), share.seconds);
  queue_.erase_if([](Sequence* /*any*/) { return true; });
}

}  // namespace reprise

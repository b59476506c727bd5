#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "actors/worker/speculative/drafter.hpp"

namespace reprise {

/// A sequence's draft tokens, and the time that each would add to a step.
struct DraftProposal {
  std::vector<Drafter::DraftToken> tokens;
  double token_s = 0;
};

/// What a step has left.
struct StepBudget {
  size_t tokens = 0;
  double seconds = 0;
};

/// Trims the drafts of a decode-only step, which takes `step_s` without them, to the tokens that raise its
/// throughput. A large batch is efficient already, so there only tokens that are almost sure to be accepted
/// remain.
inline void trim_drafts(std::span<DraftProposal> proposals, double step_s, StepBudget budget) {
  struct RankedDraft {
    size_t proposal = 0;
    double probability = 0;
    double tokens_per_s = 0;
  };
  std::vector<RankedDraft> ranked;
  for (size_t index = 0; index < proposals.size(); ++index) {
    for (const Drafter::DraftToken& token : proposals[index].tokens)
      ranked.push_back({index, token.probability, token.probability / proposals[index].token_s});
  }
  // The probabilities within a draft fall, so its tokens stay in order.
  std::ranges::stable_sort(ranked, std::greater(), &RankedDraft::tokens_per_s);

  // The costs are mostly learned from prompts, whose tokens need no logits.
  constexpr double margin = 1.25;
  std::vector<size_t> kept(proposals.size());
  auto yield = static_cast<double>(proposals.size());
  for (const auto& [index, probability, tokens_per_s] : ranked) {
    const double token_s = proposals[index].token_s;
    if (budget.tokens == 0 || token_s > budget.seconds || tokens_per_s * step_s < margin * yield) break;
    ++kept[index];
    yield += probability;
    step_s += token_s;
    budget = {budget.tokens - 1, budget.seconds - token_s};
  }
  for (size_t index = 0; index < proposals.size(); ++index) proposals[index].tokens.resize(kept[index]);
}

}  // namespace reprise

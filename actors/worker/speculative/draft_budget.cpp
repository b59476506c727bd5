#include "actors/worker/speculative/draft_budget.hpp"

#include <algorithm>

namespace reprise {

void keep_paying_guesses(std::span<DraftProposal> bets, double step_s, StepBudget slack) {
  struct RankedDraft {
    size_t bet = 0;
    double chance = 0;
    double tokens_per_s = 0;
  };
  std::vector<RankedDraft> stakes;
  for (size_t bet = 0; bet < bets.size(); ++bet) {
    for (const Drafter::Guess& guess : bets[bet].guesses)
      stakes.push_back({bet, guess.chance, guess.chance / bets[bet].guess_s});
  }
  // The probabilities within a draft fall, so its tokens stay in order.
  std::ranges::stable_sort(stakes, std::greater(), &RankedDraft::tokens_per_s);

  // The costs are mostly learned from prompts, whose tokens need no logits.
  constexpr double margin = 1.25;
  std::vector<size_t> kept(bets.size());
  auto tokens = static_cast<double>(bets.size());
  for (const auto& [bet, chance, tokens_per_s] : stakes) {
    const double guess_s = bets[bet].guess_s;
    if (slack.tokens == 0 || guess_s > slack.seconds || tokens_per_s * step_s < margin * tokens) break;
    ++kept[bet];
    tokens += chance;
    step_s += guess_s;
    slack = {slack.tokens - 1, slack.seconds - guess_s};
  }
  for (size_t bet = 0; bet < bets.size(); ++bet) bets[bet].guesses.resize(kept[bet]);
}

}  // namespace reprise

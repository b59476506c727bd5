#pragma once

#include <span>
#include <vector>

#include "actors/worker/speculative/drafter.hpp"

namespace reprise {

/// A sequence's guesses, and what each would add to a step.
struct DraftProposal {
  std::vector<Drafter::Guess> guesses;
  double guess_s = 0;
};

/// What a step has left.
struct StepBudget {
  size_t tokens = 0;
  double seconds = 0;
};

/// Cuts the bets of a step that only decodes, and takes `step_s` without them, to the guesses that raise its
/// tokens a second. A full step yields much for its time as it is, so there only near certainties are left.
void keep_paying_guesses(std::span<DraftProposal> bets, double step_s, StepBudget slack);

}  // namespace reprise

#pragma once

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
void trim_drafts(std::span<DraftProposal> proposals, double step_s, StepBudget budget);

}  // namespace reprise

#pragma once

#include <span>
#include <vector>

#include "actors/worker/scheduler/sequence.hpp"
#include "schema/load.hpp"

namespace reprise {

/// A sequence that is ready to be in the next step.
struct ReadySequence {
  Sequence* sequence = nullptr;
  /// Its flow has had no more than its fair share.
  bool within_fair_share = false;
};

/// A sequence's tokens in a step.
struct ScheduledSequence {
  Sequence* sequence = nullptr;
  uint32_t tokens = 0;
  /// Its part of the step's time: predicted, and once the step has run, measured.
  double seconds = 0;
  /// The draft tokens that follow `tokens`.
  uint32_t draft_tokens = 0;
};

/// The interface that decides in which order sequences get a step's tokens.
class SchedulingPolicy {
 public:
  virtual ~SchedulingPolicy() = default;

  /// Whether steps are kept short while there is interactive traffic.
  virtual bool protects_interactive() const = 0;
  /// Sorts `ready`, which comes with the decoding sequences first, and otherwise oldest first.
  /// `is_step_time_limited` says whether this step is kept short.
  virtual void order(std::vector<ReadySequence>& ready, bool is_step_time_limited) = 0;
  /// The step that was last ordered has run.
  virtual void charge(std::span<const ScheduledSequence> scheduled, Duration elapsed) = 0;
  /// Amends the worker's report with what this policy means for routers.
  virtual void amend_load(Load& /*load*/) {}
};

}  // namespace reprise

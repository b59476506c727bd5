#pragma once

#include <optional>
#include <span>
#include <vector>

#include "actors/tuning.hpp"
#include "actors/worker/scheduler/sequence.hpp"
#include "actors/worker/scheduler/step_cost_model.hpp"
#include "actors/worker/worker_options.hpp"
#include "schema/util/fair_queue.hpp"

namespace reprise {

/// A sequence's part in a step.
struct Share {
  Sequence* sequence = nullptr;
  uint32_t tokens = 0;
  /// Its part of the step's time: predicted, and once the step has run, measured.
  double seconds = 0;
  /// The tokens after those that are only guessed.
  uint32_t guesses = 0;
};

/// Decides what is in each step, so that flows get their shares of the device's time.
///
/// Among flows in credit, people go first, then decoding, short prompts, and the programs that have been
/// served least. While a person is about, a step is cut to a time; otherwise it is as large as the engine
/// allows. A step that only decodes is filled with the guesses that pay.
class StepPlanner {
 public:
  StepPlanner(const EngineInfo& engine, const WorkerOptions& options);

  const StepCostModel& pace() const { return pace_; }
  void saw_person(Date now) { person_about_until_ = now + tuning::person_about; }

  /// `residents` are oldest first. A plan that is not empty must be completed before the next.
  std::vector<Share> plan(std::span<Sequence* const> residents, Date now);
  /// Learns from the step, and charges its flows.
  void complete(std::span<Share> shares, Duration elapsed, uint32_t rounds);

 private:
  struct Contender {
    Sequence* sequence = nullptr;
    bool in_credit = false;
  };

  std::vector<Contender> rank(std::span<Sequence* const> residents, bool is_timed);
  double longest_step_s() const;
  /// How much of a step may go to prompts.
  double prompt_allowance_s(std::span<const Contender> contenders) const;
  void speculate(std::span<Share> shares, double seconds_left);
  double predict_s(const Sequence& sequence, uint32_t tokens) const;
  /// How many of a sequence's next `tokens` fit in `seconds`.
  uint32_t tokens_within(const Sequence& sequence, uint32_t tokens, double seconds) const;

  uint32_t step_tokens_;
  uint32_t step_samples_;
  std::optional<Seconds> person_step_;
  bool first_come_;
  bool speculates_;
  bool spares_replies_;
  Date person_about_until_;
  StepCostModel pace_;
  StepCostModel::Work work_;
  /// Holds the sequences that could run, from a plan until its completion, and the flows' accounts always.
  FairQueue<Sequence*> queue_{Seconds(tuning::fair_quantum).count()};
};

}  // namespace reprise

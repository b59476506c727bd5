#include "actors/worker/scheduler/step_planner.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include "actors/tuning.hpp"
#include "actors/worker/scheduler/fair_policy.hpp"
#include "actors/worker/speculative/draft_budget.hpp"

namespace reprise {
namespace {

constexpr double unbounded_s = std::numeric_limits<double>::max();

}  // namespace

StepPlanner::StepPlanner(const EngineInfo& engine, const WorkerOptions& options)
    : step_tokens_(engine.step_tokens),
      step_samples_(std::min(engine.step_samples, engine.step_tokens)),
      person_step_(options.person_step),
      policy_(options.make_policy ? options.make_policy() : std::make_unique<FairPolicy>(step_tokens_)),
      speculates_(options.draft_tokens > 0),
      spares_replies_(options.role == WorkerRole::decode) {}

std::vector<Share> StepPlanner::plan(std::span<Sequence* const> residents, Date now) {
  if (std::ranges::any_of(residents, &Sequence::is_interactive)) saw_person(now);
  const bool is_timed = policy_->protects_interactive() && now < person_about_until_;
  double seconds_left = is_timed ? longest_step_s() - pace_.cost().step_s : unbounded_s;
  uint32_t tokens_left = step_tokens_;
  bool answers_person = false;
  // The time limit comes from a decode-only step, so one must be run even in a flood of prompts.
  const bool measures = is_timed && !pace_.quickest_step_s();

  const std::vector<Contender> contenders = rank(residents, is_timed);
  double prompts_left_s = prompt_allowance_s(contenders);
  std::vector<Share> shares;
  for (const auto& [sequence, in_credit] : contenders) {
    const bool is_prompt = !sequence->is_decoding();
    // An interactive request's TTFT includes the whole step, so no other class's prompt fills it up.
    if (answers_person && is_prompt && !sequence->is_interactive()) continue;
    if (measures && is_prompt && !shares.empty() && shares.front().sequence->is_decoding()) break;
    // A time limit that the device cannot meet must not stop it.
    const double least_s = shares.empty() ? pace_.cost().step_s + 2 * predict_s(*sequence, 1) : 0;
    const double most_s = std::min(std::max(seconds_left, least_s), is_prompt ? prompts_left_s : unbounded_s);
    const uint32_t tokens = tokens_within(*sequence, sequence->ready_tokens(tokens_left), most_s);
    if (tokens == 0) continue;
    shares.push_back({sequence, tokens, predict_s(*sequence, tokens)});
    seconds_left -= shares.back().seconds;
    if (is_prompt) prompts_left_s -= shares.back().seconds;
    tokens_left -= tokens;
    answers_person =
        answers_person || (in_credit && sequence->is_interactive() && sequence->generated() == 0);
  }
  if (speculates_) speculate(shares, seconds_left);

  work_ = {};
  for (const Share& share : shares) work_.add(share.sequence->position(), share.tokens + share.guesses);
  return shares;
}

double StepPlanner::prompt_allowance_s(std::span<const Contender> contenders) const {
  if (!spares_replies_) return unbounded_s;
  double replies_s = 0;
  // A prompt's first token reads all of its KV, as each decode token will, so that much is not counted
  // against it.
  double first_token_s = 0;
  for (const auto& [sequence, in_credit] : contenders) {
    if (sequence->is_decoding()) {
      replies_s += predict_s(*sequence, 1);
    } else if (first_token_s == 0) {
      first_token_s = predict_s(*sequence, 1);
    }
  }
  if (replies_s == 0) return unbounded_s;
  return first_token_s + tuning::decode_step_stretch * (pace_.cost().step_s + replies_s + first_token_s);
}

void StepPlanner::speculate(std::span<Share> shares, double seconds_left) {
  // Until a decode-only step has been timed, the gain from a draft token is unknown.
  if (!pace_.quickest_step_s() || !std::ranges::all_of(shares, &Sequence::is_decoding, &Share::sequence))
    return;
  std::vector<DraftProposal> bets;
  double step_s = pace_.cost().step_s;
  for (const Share& share : shares) {
    bets.push_back({share.sequence->guess(), pace_.cost().prefill_s(share.sequence->position(), 1)});
    step_s += share.seconds;
  }
  keep_paying_guesses(bets, step_s, {step_samples_ - shares.size(), seconds_left});
  for (auto&& [share, bet] : std::views::zip(shares, bets)) {
    share.guesses = share.sequence->try_guesses(bet.guesses);
    share.seconds += share.guesses * bet.guess_s;
  }
}

std::vector<Contender> StepPlanner::rank(std::span<Sequence* const> residents, bool is_timed) {
  std::vector<Contender> contenders;
  for (const bool decoding : {true, false}) {
    for (Sequence* sequence : residents) {
      if (sequence->is_decoding() == decoding && sequence->ready_tokens(1) > 0)
        contenders.push_back({sequence});
    }
  }
  policy_->order(contenders, is_timed);
  return contenders;
}

double StepPlanner::longest_step_s() const {
  // Long enough that the fixed cost of a step stays a small part of it.
  constexpr double quickest_steps = 8;
  constexpr double shortest_s = 0.025;
  constexpr double guessed_s = 0.15;
  if (person_step_) return person_step_->count();
  const std::optional<double> quickest_s = pace_.quickest_step_s();
  return quickest_s ? std::max(quickest_steps * *quickest_s, shortest_s) : guessed_s;
}

double StepPlanner::predict_s(const Sequence& sequence, uint32_t tokens) const {
  return pace_.cost().decode_s(sequence.position()) + pace_.cost().prefill_s(sequence.position(), tokens - 1);
}

uint32_t StepPlanner::tokens_within(const Sequence& sequence, uint32_t tokens, double seconds) const {
  const auto counts = std::views::iota(1U, tokens + 1);
  const auto fits = [&](uint32_t count) { return predict_s(sequence, count) <= seconds; };
  return static_cast<uint32_t>(std::ranges::partition_point(counts, fits) - counts.begin());
}

void StepPlanner::complete(std::span<Share> shares, Duration elapsed, uint32_t rounds) {
  const double fixed_s = pace_.cost().step_s / static_cast<double>(shares.size());
  double predicted_s = 0;
  for (const Share& share : shares) predicted_s += share.seconds + fixed_s;
  for (Share& share : shares)
    share.seconds = Seconds(elapsed).count() * (share.seconds + fixed_s) / predicted_s;
  policy_->charge(shares, elapsed);
  pace_.record(work_, elapsed, rounds);
}

}  // namespace reprise

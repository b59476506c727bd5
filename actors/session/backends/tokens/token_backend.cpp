#include "actors/session/backends/tokens/token_backend.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

std::shared_ptr<const ReplyRules> checked_rules(const Call& call, const Tokens& prompt,
                                                const TextModel& model) {
  const uint32_t choices = call.generation.choices;
  if (choices > 1 && prompt.size() * choices > limits::call_tokens) {
    throw Error::invalid(
        fmt::format("the prompt's tokens times its choices must be at most {}", limits::call_tokens), "n");
  }
  ReplyRules rules = ReplyRules::of(call, prompt, model.reply_format, *model.tokenizer);
  if (rules.grammar && rules.grammar->edges.size() * choices > limits::call_grammar_edges)
    throw Error::invalid("the schemas are too large to enforce for so many choices", "n");
  return std::make_shared<const ReplyRules>(std::move(rules));
}

}  // namespace

TokenBackend::TokenBackend(CallId id, Call call, const Address& session, SessionState& state, WallTime date)
    : state_(state), model_(state.model) {
  History& history = state.history;
  const Generation& generation = call.generation;
  check_limits(call);
  EncodedPrompt encoded = history.prepare(call, date);
  const auto rules = checked_rules(call, encoded.tokens, *model_);
  // Only after validation: the next call is compared with the history, so a refused call must not change it.
  usage_ = history.adopt(call, std::move(encoded));
  Tokens stop_tokens = generation.stop_tokens;
  if (!generation.ignore_eos)
    stop_tokens.insert(stop_tokens.end(), model_->end_tokens.begin(), model_->end_tokens.end());
  const auto prompt =
      std::make_shared<const Job>(Job{.flow = call.flow,
                                      .session = session,
                                      .tokens = history.tokens(),
                                      .prompt_tokens = usage_.prompt_tokens,
                                      .root = history.root(),
                                      .keys = history.keys(),
                                      .sampling = generation.sampling,
                                      .max_tokens = generation.max_tokens,
                                      .stop_tokens = std::move(stop_tokens),
                                      .grammar = rules->grammar,
                                      .quota = call.quota,
                                      .class_is_inferred = call.class_is_inferred,
                                      .retention = SessionState::retention_of(call, history.continues()),
                                      .text_digest = model_->text_digest,
                                      .checkpoints = state.checkpoints.plan(call, history, *model_, date),
                                      .min_tokens = generation.min_tokens});
  for (uint32_t index = 0; index < generation.choices; ++index)
    choices_.emplace_back(prompt, index, *model_->tokenizer, rules);
  failures_.resize(choices_.size());
  analysis() = state.previous_call.record(id, std::move(call), model_->name, history, date);
}

JobRequest TokenBackend::request(uint32_t choice) {
  JobRequest request{model_->name, choices_[choice].job(model_->block_tokens), model_->incompatible_workers};
  std::ranges::copy(failures_[choice].failed_workers, std::back_inserter(request.avoid));
  return request;
}

Result<std::vector<Delta>> TokenBackend::accept(WorkerOutput output, Time now) try {
  const uint32_t index = output.progress.id.choice;
  Choice& choice = choices_[index];
  failures_[index] = {};
  analysis().observe(output.progress, now);
  std::vector<Delta> deltas;
  if (std::optional<Delta> delta = choice.accept(output.progress)) {
    delta->prompt_tokens = usage_.prompt_tokens;
    delta->cached_tokens = choice.cached_tokens().total();
    deltas.push_back(*std::move(delta));
  }
  if (index == 0 && choice.finished()) {
    usage_.worker = output.worker_name;
    state_.checkpoints.on_reply(usage_.prompt_tokens, choice.tokens());
  }
  return deltas;
} catch (const Error& error) {
  return std::unexpected(error);
}

Result<Duration> TokenBackend::retry(const AttemptFailure& failure, std::span<const Address> workers) {
  const Error& cause = failure.cause;
  if (cause.remedy() != Remedy::retry_elsewhere) return std::unexpected(cause);
  Failures& failures = failures_[failure.id.choice];
  if (!std::ranges::contains(failures.failed_workers, failure.worker)) {
    if (failures.count == limits::fruitless_attempts)
      return std::unexpected(cause.within("the call failed on every attempt"));
    if (failure.worker) failures.failed_workers.push_back(failure.worker);
    return backoff(failures.count++);
  }

  // The router chose a worker that it was told to avoid, so it has no other. Waiting helps if only the link
  // from here is down, or if a worker with this call's version of the model is about to be ready.
  if (cause.kind() == ErrorKind::model_changed && !state_.is_current(*model_)) return std::unexpected(cause);
  if (failures.link_wait >= limits::wait_for_member)
    return std::unexpected(Error(ErrorKind::no_worker, "no worker can be reached from this node"));
  // Stop avoiding the other live workers, so that the router tries them again.
  std::erase_if(failures.failed_workers, [&](const Address& lost) {
    return lost != failure.worker && std::ranges::contains(workers, lost);
  });
  failures.link_wait += limits::link_tick;
  return limits::link_tick;
}

bool TokenBackend::should_compare_with_related() const {
  return analysis().should_compare_with_related(totals());
}

Usage TokenBackend::usage(const std::optional<ReusablePrefix>& related) const {
  Usage usage = totals();
  if (related) usage.miss = analysis().miss_against(*related, usage, *model_);
  if (!usage.miss) usage.miss = analysis().miss(usage, *model_);
  return usage;
}

std::optional<Usage> TokenBackend::partial_usage(Time /*now*/) const {
  return analysis().has_had_a_token() ? std::optional(totals()) : std::nullopt;
}

Usage TokenBackend::totals() const {
  Usage total = usage_;
  // Choices share their prompt's blocks, so the prompt counts as cached as far as every choice found it.
  const auto found = [](const Choice& choice) { return choice.cached_tokens().total(); };
  total.cached_by_tier = std::ranges::min_element(choices_, {}, found)->cached_tokens();
  total.cached_tokens = total.cached_by_tier.total();
  for (const Choice& choice : choices_) {
    total.completion_tokens += choice.generated();
    total.reasoning_tokens += choice.reasoning_tokens();
  }
  analysis().account(total);
  return total;
}

}  // namespace reprise

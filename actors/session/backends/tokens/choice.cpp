#include "actors/session/backends/tokens/choice.hpp"

#include <algorithm>
#include <utility>

#include "schema/error.hpp"

namespace reprise {

Choice::Choice(std::shared_ptr<const Job> prompt, uint32_t index, const Tokenizer& tokenizer,
               std::shared_ptr<const ReplyRules> rules)
    : prompt_(std::move(prompt)),
      tokenizer_(&tokenizer),
      index_(index),
      rules_(std::move(rules)),
      parser_(rules_),
      strip_space_(rules_->strips_space) {}

Job Choice::job(uint32_t block_tokens) const {
  Job job = *prompt_;
  job.tokens.insert(job.tokens.end(), generated_.begin(), generated_.end());
  extend_keys(job.keys, job.root, job.tokens, block_tokens);
  if (index_ > 0) job.sampling.seed = stable_hash(index_, job.sampling.seed);
  return job;
}

std::optional<Delta> Choice::accept(const Progress& progress) {
  ensure(progress.position == generated(), "progress follows on from the last");
  if (generated_.empty()) cached_tokens_ = progress.cached_tokens;

  Delta delta{.choice = index_};
  for (const SampledToken& sampled : progress.tokens) {
    if (!parser_.has_ended()) append(sampled, delta);
  }
  finished_ = progress.finish != Finish::none || parser_.has_ended();
  if (finished_) parser_.finish(progress.finish, delta);
  delta.is_context_full = delta.finish == Finish::length && generated() < prompt_->max_tokens;
  const bool is_empty = delta.reasoning.empty() && delta.text.empty() && delta.tool_calls.empty();
  if (is_empty && delta.logprobs.empty() && !finished_) return std::nullopt;
  return delta;
}

void Choice::append(const SampledToken& sampled, Delta& delta) {
  generated_.push_back(sampled.token);
  if (std::ranges::contains(prompt_->stop_tokens, sampled.token)) return;

  if (prompt_->sampling.top_logprobs) {
    TokenReport& report = delta.logprobs.emplace_back(logprob_of(sampled.token, sampled.logprob));
    for (const Logprob& top : sampled.top) report.top.push_back(logprob_of(top.token, top.logprob));
  }
  if (tokenizer_->is_control(sampled.token) && !std::ranges::contains(rules_->markers, sampled.token)) return;
  std::string_view bytes = tokenizer_->bytes(sampled.token);
  if (std::exchange(strip_space_, false) && bytes.starts_with(' ')) bytes.remove_prefix(1);
  const bool was_reasoning = parser_.is_reasoning();
  parser_.ignore_stop_strings(generated() <= prompt_->min_tokens);
  parser_.push(bytes, delta);
  if (was_reasoning || parser_.is_reasoning()) reasoning_tokens_ = generated();
}

TokenLogprob Choice::logprob_of(Token token, float logprob) const {
  return {std::string(tokenizer_->bytes(token)), logprob};
}

}  // namespace reprise

#include "actors/worker/grammar/grammar_matcher.hpp"

#include <algorithm>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {

void forbid_stopping(TokenMask& mask, std::span<const Token> stop_tokens) {
  TokenMask stops(mask.size());
  for (const Token token : stop_tokens) {
    if (token / 64 < mask.size()) allow(stops, token);
  }
  TokenMask others(mask.size());
  std::ranges::transform(mask, stops, others.begin(),
                         [](uint64_t allowed, uint64_t stop) { return allowed & ~stop; });
  if (!std::ranges::all_of(others, std::logical_not())) mask = std::move(others);
}

GrammarMatcher::GrammarMatcher(std::shared_ptr<MaskMaker> masks, const Job& job, uint32_t longest)
    : masks_(std::move(masks)),
      state_(masks_->automaton().start()),
      stop_tokens_(job.stop_tokens),
      tokens_left_(std::min(job.max_tokens, longest - job.prompt_tokens)),
      tokens_owed_(job.min_tokens) {
  std::erase_if(stop_tokens_, [&](Token token) { return token >= masks_->tokens()->size; });
  for (const Token token : std::span(job.tokens).subspan(job.prompt_tokens)) step(token);
  if (prepare_mask() != Finish::none)
    throw Error::invalid("the model has no token with which to write the reply that the call demands");
}

Finish GrammarMatcher::advance(Token token) {
  step(token);
  return prepare_mask();
}

void GrammarMatcher::step(Token token) {
  state_ = masks_->next(state_, token);
  --tokens_left_;
  if (tokens_owed_ > 0) --tokens_owed_;
  if (!masks_->is_full()) return;
  auto fresh = std::make_shared<MaskMaker>(masks_->automaton().grammar(), masks_->tokens());
  state_ = fresh->automaton().adopt(masks_->automaton(), state_);
  masks_ = std::move(fresh);
}

Finish GrammarMatcher::prepare_mask() {
  const bool is_complete = masks_->automaton().distance(state_) == 0;
  if (masks_->automaton().is_past_limits(state_)) return Finish::length;
  mask_ = masks_->mask(state_);
  if (std::ranges::all_of(mask_, std::logical_not())) return is_complete ? Finish::stop : Finish::length;
  if (tokens_left_ == 0) return Finish::length;
  if (tokens_owed_ > 0) {
    forbid_stopping(mask_, stop_tokens_);
  } else if (is_complete) {
    for (const Token token : stop_tokens_) allow(mask_, token);
  }
  return Finish::none;
}

GrammarMatcher GrammarMatcherCache::make(const Job& job, uint32_t longest) {
  if (!tokenizer_)
    throw Error::invalid("this worker has no tokenizer, so it cannot enforce a tool choice or a schema");
  if (!tokens_) tokens_ = std::make_shared<const TokenIndex>(tokenizer_, engine_tokens_);
  recent_.remove_if([](const auto& masks) { return masks->is_full(); });
  const auto same = std::ranges::find_if(
      recent_, [&](const auto& masks) { return *masks->automaton().grammar() == *job.grammar; });
  if (same == recent_.end()) {
    recent_.push_front(std::make_shared<MaskMaker>(job.grammar, tokens_));
  } else {
    recent_.splice(recent_.begin(), recent_, same);
  }
  if (recent_.size() > limits::remembered_grammars) recent_.pop_back();
  return {recent_.front(), job, longest};
}

}  // namespace reprise

#pragma once

#include <memory>
#include <optional>

#include "actors/text/reply/reply_parser.hpp"
#include "actors/text/tokenizer/tokenizer.hpp"
#include "schema/job.hpp"

namespace reprise {

/// Accumulates and detokenizes one choice of a call. It outlives the attempts that produce its tokens.
/// Sampling depends only on the seed and the position, so a new attempt continues exactly as the old one
/// would have.
class Choice {
 public:
  /// `prompt` is the job that the call's choices all start from.
  Choice(std::shared_ptr<const Job> prompt, uint32_t index, const Tokenizer& tokenizer,
         std::shared_ptr<const ReplyRules> rules);

  const Tokens& tokens() const { return generated_; }
  uint32_t generated() const { return static_cast<uint32_t>(generated_.size()); }
  uint32_t reasoning_tokens() const { return reasoning_tokens_; }
  const ByTier<uint32_t>& cached_tokens() const { return cached_tokens_; }
  bool finished() const { return finished_; }

  /// The job that continues from the tokens so far. It includes their block keys, so that they can hit the
  /// cache.
  Job job(uint32_t block_tokens) const;

  /// Nothing if the progress gives the reader nothing new. Throws an `Error` if the reply breaks its schema.
  std::optional<Delta> accept(const Progress& progress);

 private:
  void append(const SampledToken& sampled, Delta& delta);
  TokenLogprob logprob_of(Token token, float logprob) const;

  std::shared_ptr<const Job> prompt_;
  const Tokenizer* tokenizer_;
  uint32_t index_;
  Tokens generated_;
  std::shared_ptr<const ReplyRules> rules_;
  ReplyParser parser_;
  bool strip_space_;
  uint32_t reasoning_tokens_ = 0;
  ByTier<uint32_t> cached_tokens_;
  bool finished_ = false;
};

}  // namespace reprise

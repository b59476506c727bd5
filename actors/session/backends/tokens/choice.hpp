#pragma once

#include <memory>
#include <optional>

#include "actors/text/reply/reply_parser.hpp"
#include "actors/text/tokenizer/tokenizer.hpp"
#include "schema/job.hpp"

namespace reprise {

/// One reply of a call: the tokens so far and their text. It outlives the attempts that produce them, and
/// since sampling depends on the seed and the position alone, a new attempt goes on as the old would have.
class Choice {
 public:
  /// `prompt` is the job that the call's choices all start from.
  Choice(std::shared_ptr<const Job> prompt, uint32_t index, const Tokenizer& tokenizer,
         std::shared_ptr<const ReplyRules> rules);

  const AttemptId& attempt() const { return attempt_; }
  uint32_t generated() const { return static_cast<uint32_t>(generated_.size()); }
  uint32_t reasoning_tokens() const { return reasoning_tokens_; }
  const ByTier<uint32_t>& cached_tokens() const { return cached_tokens_; }
  bool finished() const { return finished_; }

  /// Makes the present attempt stale.
  void give_up_attempt() { ++attempt_.attempt; }
  /// The job that continues from the tokens so far. It has their keys too, so that their blocks can be found.
  Job job(uint32_t block_tokens);

  /// Nothing if the progress gives the reader nothing new.
  std::optional<Delta> accept(const Progress& progress);

  uint32_t credit() const { return credit_; }
  /// Raises the credit if the worker has used half of it, and says whether it did.
  bool top_up_credit();

 private:
  void append(const SampledToken& sampled, Delta& delta);
  TokenLogprob odds(Token token, float logprob) const;

  std::shared_ptr<const Job> prompt_;
  const Tokenizer* tokenizer_;
  AttemptId attempt_;
  Tokens generated_;
  std::shared_ptr<const ReplyRules> rules_;
  ReplyParser parser_;
  bool strip_space_;
  uint32_t reasoning_tokens_ = 0;
  uint32_t credit_ = 0;
  ByTier<uint32_t> cached_tokens_;
  bool finished_ = false;
};

}  // namespace reprise

#pragma once

#include <list>
#include <memory>
#include <span>

#include "actors/worker/grammar/mask_maker.hpp"
#include "schema/job.hpp"

namespace reprise {

/// Takes the stop tokens out of `mask`, unless it allows nothing else.
void forbid_stopping(TokenMask& mask, std::span<const Token> stop_tokens);

/// The guided decoding state of one reply. Its masks follow from the job's tokens alone, so a job that
/// resumes elsewhere gets the same ones.
class GrammarMatcher {
 public:
  /// Starts after the tokens that the job has generated. The job can grow to `longest` tokens. Throws an
  /// `Error` if no token can come next.
  GrammarMatcher(std::shared_ptr<MaskMaker> masks, const Job& job, uint32_t longest);

  /// For the next token. It is never empty.
  const TokenMask& mask() const { return mask_; }
  bool allows(Token token) const { return is_allowed(mask_, token); }
  /// Takes a token that is not a stop token. Gives `stop` if the reply is complete and nothing can follow,
  /// and `length` if a limit has cut it.
  Finish advance(Token token);

 private:
  void step(Token token);
  Finish prepare_mask();

  std::shared_ptr<MaskMaker> masks_;
  Automaton::State state_;
  Tokens stop_tokens_;
  uint32_t tokens_left_;
  /// How many more the reply needs before it may stop.
  uint32_t tokens_owed_;
  TokenMask mask_;
};

/// Makes a worker's guides. Those with equal grammars, such as the turns of one agent, share their masks.
class GrammarMatcherCache {
 public:
  /// With no tokenizer, it refuses every grammar.
  GrammarMatcherCache(std::shared_ptr<const Tokenizer> tokenizer, uint32_t engine_tokens)
      : tokenizer_(std::move(tokenizer)), engine_tokens_(engine_tokens) {}

  /// The job has a grammar. Throws an `Error` if that cannot be followed.
  GrammarMatcher make(const Job& job, uint32_t longest);

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  uint32_t engine_tokens_;
  /// Made for the first grammar.
  std::shared_ptr<const TokenIndex> tokens_;
  /// The latest first.
  std::list<std::shared_ptr<MaskMaker>> recent_;
};

}  // namespace reprise

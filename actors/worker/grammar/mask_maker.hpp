#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "actors/worker/grammar/automaton.hpp"
#include "actors/worker/grammar/token_index.hpp"

namespace reprise {

/// Computes the token mask for each state of one grammar, and caches those that were costly.
class MaskMaker {
 public:
  using State = Automaton::State;

  MaskMaker(std::shared_ptr<const Grammar> grammar, std::shared_ptr<const TokenIndex> tokens)
      : automaton_(std::move(grammar)), tokens_(std::move(tokens)) {}

  Automaton& automaton() { return automaton_; }
  const std::shared_ptr<const TokenIndex>& tokens() const { return tokens_; }
  /// Whether it has outgrown its limit, and should be replaced.
  bool is_full() const;

  State next(State state, Token token);
  /// Without the tokens that end a reply.
  TokenMask mask(State state);

 private:
  struct Walk {
    TokenMask mask;
    size_t steps = 0;
  };

  Walk walk(State state);
  TokenMask tokens_of(const CharacterRun& run);

  Automaton automaton_;
  std::shared_ptr<const TokenIndex> tokens_;
  std::unordered_map<State, TokenMask> masks_;
  /// The latest result of `TokenIndex::made_of`, since a string's states mostly have the same groups.
  CharacterGroups run_groups_;
  TokenMask run_tokens_;
};

}  // namespace reprise

#include "actors/worker/grammar/mask_maker.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "schema/limits.hpp"

namespace reprise {
namespace {

class StateSet {
 public:
  void insert(Automaton::State state) {
    if (state >= members_.size()) members_.resize(2 * size_t{state} + 1);
    size_ += std::exchange(members_[state], 1) ^ 1;
  }
  size_t size() const { return size_; }

 private:
  std::vector<uint8_t> members_;
  size_t size_ = 0;
};

}  // namespace

bool MaskMaker::is_full() const {
  const size_t mask_bytes = std::span(tokens_->plain).size_bytes();
  return automaton_.memory_bytes() + masks_.size() * mask_bytes > limits::grammar_cache_bytes;
}

MaskMaker::State MaskMaker::next(State state, Token token) {
  return automaton_.next(state, tokens_->tokenizer->bytes(token));
}

TokenMask MaskMaker::mask(State state) {
  // A walk that is shorter than this costs less than the memory to remember it.
  constexpr size_t remembered_steps = 2000;
  if (const auto known = masks_.find(state); known != masks_.end()) return known->second;
  Walk found = walk(state);
  if (found.steps >= remembered_steps) masks_.emplace(state, found.mask);
  return std::move(found.mask);
}

MaskMaker::Walk MaskMaker::walk(State state) {
  const auto run =
      automaton_.takes_plain_text(state) ? CharacterRun{plain_text()} : find_run(automaton_, state);
  Walk found{run ? tokens_of(*run) : TokenMask(tokens_->plain.size())};
  const bool skips_plain = run && run->decides(plain_text());
  const TokenTrie& trie = skips_plain ? tokens_->not_plain : tokens_->all;
  std::vector<State> path(trie.longest_bytes() + 1, state);
  // Counts all the states visited, and not only new ones, or the mask would depend on what is cached.
  StateSet passed;
  for (uint32_t index = 0; index < trie.size(); ++found.steps) {
    const TokenTrie::Node& node = trie[index];
    const State after = path[node.depth + 1] = automaton_.next(path[node.depth], node.byte);
    if (after == Automaton::dead || (run && !skips_plain && run->decides(trie.summary(index)))) {
      index = node.next;
      continue;
    }
    for (const Token token : trie.tokens(index)) allow(found.mask, token);
    passed.insert(after);
    index = passed.size() < limits::mask_states ? index + 1 : node.next;
  }
  for (const Token marker : automaton_.grammar()->markers) {
    if (marker < tokens_->size && next(state, marker) != Automaton::dead) allow(found.mask, marker);
  }
  return found;
}

TokenMask MaskMaker::tokens_of(const CharacterRun& run) {
  const bool is_plain = run.allowed.groups == plain_text().groups;
  if (!is_plain && std::exchange(run_groups_, run.allowed.groups) != run.allowed.groups)
    run_tokens_ = tokens_->made_of(run.allowed.groups);
  TokenMask mask = is_plain ? tokens_->plain : run_tokens_;
  if (run.allowed.characters < Grammar::plain_characters)
    std::ranges::transform(mask, tokens_->up_to_length[run.allowed.characters], mask.begin(), std::bit_and());
  return mask;
}

}  // namespace reprise

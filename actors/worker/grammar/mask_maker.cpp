#include "actors/worker/grammar/mask_maker.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "schema/limits.hpp"
#include "schema/tuning.hpp"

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
  return automaton_.memory_bytes() + walks_.size() * mask_bytes > limits::grammar_cache_bytes;
}

MaskMaker::State MaskMaker::next(State state, Token token) {
  return automaton_.next(state, tokens_->tokenizer->bytes(token));
}

TokenMask MaskMaker::mask(State state, uint32_t tokens_left) {
  // A walk that is shorter than this costs less than the memory to remember it.
  constexpr size_t remembered_steps = 2000;
  const auto known = walks_.find(state);
  Walk free = known == walks_.end() ? walk(state, unlimited) : known->second;
  if (free.steps >= remembered_steps) walks_.try_emplace(state, free);
  const bool is_tight = automaton_.grammar()->must_close && free.farthest >= tokens_left;
  if (is_tight && closes_within(state, tokens_left)) return walk(state, tokens_left - 1).mask;
  return std::move(free.mask);
}

MaskMaker::Walk MaskMaker::walk(State state, uint32_t tokens_after) {
  const std::optional<uint64_t> after_plain = automaton_.distance_after_plain_text(state);
  const bool skips_plain = after_plain && *after_plain <= tokens_after;
  Walk found = skips_plain ? Walk{tokens_->plain, *after_plain} : Walk{TokenMask(tokens_->plain.size())};
  const auto offer = [&](std::span<const Token> tokens, State after) {
    if (tokens.empty() || (tokens_after != unlimited && !closes_within(after, tokens_after))) return;
    found.farthest = std::max(found.farthest, automaton_.distance(after));
    for (const Token token : tokens) allow(found.mask, token);
  };

  const TokenTrie& trie = skips_plain ? tokens_->not_plain : tokens_->all;
  std::vector<State> path(trie.longest_bytes() + 1, state);
  // Not only the new ones, or the mask would depend on what is cached.
  StateSet passed;
  for (uint32_t index = 0; index < trie.size(); ++found.steps) {
    const TokenTrie::Node& node = trie[index];
    const State after = path[node.depth + 1] = automaton_.next(path[node.depth], node.byte);
    if (after == Automaton::dead) {
      index = node.next;
      continue;
    }
    offer(trie.tokens(index), after);
    passed.insert(after);
    index = passed.size() < limits::mask_states ? index + 1 : node.next;
  }
  for (const Token& marker : automaton_.grammar()->markers) {
    const State after = next(state, marker);
    if (marker < tokens_->size && after != Automaton::dead) offer({&marker, 1}, after);
  }
  return found;
}

/// Each byte is a token by itself, so the distance in bytes settles most cases.
bool MaskMaker::closes_within(State state, uint32_t tokens) {
  const uint64_t bytes = automaton_.distance(state);
  if (bytes <= tokens) return true;
  return bytes <= tuning::closing_bytes && tokens_to_close(state) <= tokens;
}

/// By always taking the longest token on the shortest way, which each mask along that way allows.
uint32_t MaskMaker::tokens_to_close(State state) {
  constexpr uint32_t never = unlimited / 2;
  std::vector<State> way;
  uint32_t tokens = 0;
  for (; automaton_.distance(state) > 0; state = after_closing_token(state)) {
    const auto known = closing_tokens_.find(state);
    if (known != closing_tokens_.end() || state == Automaton::dead) {
      tokens = state == Automaton::dead ? never : known->second;
      break;
    }
    way.push_back(state);
  }
  for (const State passed : way | std::views::reverse) closing_tokens_[passed] = ++tokens;
  return tokens;
}

MaskMaker::State MaskMaker::after_closing_token(State state) {
  State after_longest = Automaton::dead;
  std::optional<uint32_t> node;
  for (uint64_t left = automaton_.distance(state); left > 0; --left) {
    const uint8_t byte = automaton_.closing_byte(state);
    state = automaton_.next(state, byte);
    node = tokens_->all.child(node, byte);
    if (!node || automaton_.distance(state) >= left) break;
    if (!tokens_->all.tokens(*node).empty()) after_longest = state;
  }
  return after_longest;
}

}  // namespace reprise

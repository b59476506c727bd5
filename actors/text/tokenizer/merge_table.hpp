#pragma once

#include <bit>
#include <vector>

#include "actors/text/tokenizer/vocabulary.hpp"

namespace reprise::tokenizing {

/// Two neighbouring tokens that become one. Lower ranks merge first.
struct Merge {
  Token left = no_token;
  Token right = no_token;
  Token merged = no_token;
  uint32_t rank = 0;
};

/// A hash table of merges with linear probing, at most two thirds full.
class MergeTable {
 public:
  explicit MergeTable(size_t capacity = 0) : slots_(std::bit_ceil(capacity + capacity / 2 + 1)) {}

  void insert(const Merge& merge) { slots_[slot_of(merge.left, merge.right)] = merge; }
  /// Its `merged` is `no_token` if the two do not merge.
  const Merge& find(Token left, Token right) const { return slots_[slot_of(left, right)]; }

 private:
  size_t slot_of(Token left, Token right) const {
    constexpr uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const size_t mask = slots_.size() - 1;
    size_t slot = ((uint64_t{left} << 24 | right) * golden_ratio >> 36) & mask;
    while (slots_[slot].left != no_token && (slots_[slot].left != left || slots_[slot].right != right)) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  std::vector<Merge> slots_;
};

}  // namespace reprise::tokenizing

#pragma once

#include <array>
#include <atomic>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "actors/text/tokenizer/char_boundary.hpp"
#include "actors/text/tokenizer/merge_table.hpp"
#include "actors/text/tokenizer/vocabulary.hpp"
#include "schema/util/json.hpp"

namespace reprise::tokenizing {

/// Byte-pair encoding: the stage that turns a word into tokens.
class Bpe {
 public:
  /// Working memory, which one thread reuses from word to word.
  struct Scratch {
    /// A token in a linked list of the word's tokens.
    struct Symbol {
      Token token;
      uint32_t previous;
      uint32_t next;
      /// What it and the next symbol merge into, if anything, and at which rank.
      Token merged = no_token;
      uint32_t rank = 0;
    };

    struct CachedWord {
      std::string text;
      Tokens tokens;
    };

    /// A hash-indexed cache of short words that needed merging. Code and JSON repeat such words often.
    std::vector<CachedWord> word_cache = std::vector<CachedWord>(2048);
    std::vector<Symbol> symbols;
    /// A min-heap of merges, with the rank in the high bits and a symbol's index in the low. Some are stale.
    std::vector<uint64_t> queue;
  };

  /// Refuses any other kind of model, before its vocabulary is read.
  static void check_supported(const Json& model);

  Bpe(const Json& model, std::span<const std::string_view> spellings, bool is_byte_level);

  void encode(std::string_view word, Scratch& scratch, Tokens& tokens) const;
  /// Whether splitting a word at `boundary` leaves its tokens unchanged.
  bool can_split_at(const CharBoundary& boundary) const {
    return can_split_words_ && !joined_.contains(boundary);
  }

 private:
  void read_merges(const Json& merges);

  void encode_part(std::string_view text, Scratch& scratch, Tokens& tokens) const;
  void append_unmerged(std::string_view text, Tokens& tokens) const;
  void merge_tail(Tokens& tokens, size_t first, Scratch& scratch) const;

  Vocabulary vocabulary_;
  MergeTable merges_;
  /// The token of each one-byte text, and the token that each byte falls back to.
  std::array<Token, 256> single_bytes_{};
  std::array<Token, 256> fallback_bytes_{};
  Token unknown_ = no_token;
  bool fuses_unknown_;
  /// Whether a word that is in the vocabulary is that token, whatever the merges would make of it.
  bool ignores_merges_;

  /// The last byte of each merge's left side with the first byte of its right.
  BytePairs joined_;
  /// Whether a word can be split at any byte pair that is not in `joined_`. With no pre-tokenizer the whole
  /// text is one word, and this lets it be encoded in short parts.
  bool can_split_words_ = false;

  /// Set for a token once merging its text has been seen to give that token, as it does for nearly all.
  /// Finding out for all of them at load would take longer than the rest of loading.
  mutable std::vector<std::atomic<bool>> merges_to_itself_;
};

}  // namespace reprise::tokenizing

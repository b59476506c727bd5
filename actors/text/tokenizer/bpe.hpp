#pragma once

#include <array>
#include <atomic>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "actors/text/tokenizer/merge_table.hpp"
#include "actors/text/tokenizer/seam.hpp"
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

    struct Remembered {
      std::string text;
      Tokens tokens;
    };

    /// Short words that had to be merged, by their hash. Code and JSON repeat such words a great deal.
    std::vector<Remembered> recent = std::vector<Remembered>(2048);
    std::vector<Symbol> symbols;
    /// A heap of merges, each a rank above the index of a symbol. Some are out of date.
    std::vector<uint64_t> queue;
  };

  /// Refuses any other kind of model, before its vocabulary is read.
  static void check_supported(const Json& model);

  Bpe(const Json& model, std::span<const std::string_view> spellings, bool is_byte_level);

  void encode(std::string_view word, Scratch& scratch, Tokens& tokens) const;
  /// Whether the parts of a word on the two sides of a seam have the tokens that they would have alone.
  bool ignores(const Seam& seam) const { return words_divide_ && !joined_.contains(seam); }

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
  /// Whether a word can be divided at every other pair. That is how a text with no pre-tokenizer, which is
  /// all one word, is encoded in short parts.
  bool words_divide_ = false;

  /// Set for a token once merging its text has been seen to give that token, as it does for nearly all.
  /// Finding out for all of them at load would take longer than the rest of loading.
  mutable std::vector<std::atomic<bool>> merges_to_itself_;
};

}  // namespace reprise::tokenizing

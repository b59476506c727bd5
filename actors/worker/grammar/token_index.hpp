#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "actors/text/tokenizer/tokenizer.hpp"
#include "actors/worker/grammar/character_run.hpp"
#include "gpu/token_mask.hpp"

namespace reprise {

/// A trie of tokens by their bytes. The nodes are in depth-first order, so a walk is a scan that skips what
/// it rules out.
class TokenTrie {
 public:
  struct Node {
    uint8_t byte = 0;
    /// The bytes before its own.
    uint32_t depth = 0;
    /// The first node that is not below it.
    uint32_t next = 0;
    uint32_t first_token = 0;
  };

  TokenTrie() = default;
  /// No text is empty.
  explicit TokenTrie(std::vector<std::pair<std::string_view, Token>> texts);

  uint32_t size() const { return static_cast<uint32_t>(nodes_.size() - 1); }
  const Node& operator[](uint32_t index) const { return nodes_[index]; }
  /// Those whose bytes end at a node.
  std::span<const Token> tokens(uint32_t index) const {
    return {tokens_.begin() + nodes_[index].first_token, tokens_.begin() + nodes_[index + 1].first_token};
  }
  /// Of all the tokens that start with a node's bytes.
  const TextSummary& summary(uint32_t index) const { return summaries_[index]; }
  size_t longest_bytes() const { return longest_bytes_; }

 private:
  /// The last only marks the end of the tokens.
  std::vector<Node> nodes_;
  std::vector<TextSummary> summaries_;
  Tokens tokens_;
  size_t longest_bytes_ = 0;
};

/// A vocabulary's ordinary tokens, arranged for making masks.
struct TokenIndex {
  /// An engine may have more tokens than its tokenizer, or fewer.
  TokenIndex(std::shared_ptr<const Tokenizer> source, uint32_t engine_tokens);

  /// The tokens of up to `Grammar::plain_characters` characters, all of which are in `groups`.
  TokenMask made_of(const CharacterGroups& groups) const;

  std::shared_ptr<const Tokenizer> tokenizer;
  uint32_t size;
  TokenTrie all;
  /// The tokens that are plain text, as `Grammar::Node` has it, and the others.
  TokenMask plain;
  TokenTrie not_plain;
  /// For each group, the tokens that have a character of it.
  std::vector<TokenMask> with_group;
  /// For each count up to `Grammar::plain_characters`, the tokens that have no more characters.
  std::vector<TokenMask> up_to_length;
};

}  // namespace reprise

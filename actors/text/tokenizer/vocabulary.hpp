#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/token.hpp"
#include "schema/util/json.hpp"

namespace reprise::tokenizing {

inline constexpr Token no_token = ~Token{0};

Token read_token_id(const Json& value);

/// The keys of a model's `vocab`, by id. An id that is not used has an empty one.
std::vector<std::string_view> read_spellings(const Json& vocab);

/// A string for each token, all in one buffer.
class TokenTexts {
 public:
  void push_back(std::string_view text) {
    buffer_ += text;
    bounds_.push_back(buffer_.size());
  }

  uint32_t size() const { return bounds_.size() - 1; }
  std::string_view operator[](Token token) const {
    return {buffer_.data() + bounds_[token], buffer_.data() + bounds_[token + 1]};
  }

 private:
  std::string buffer_;
  std::vector<uint32_t> bounds_{0};
};

/// A hash map from a token's text, as it appears in a word, to its id.
class Vocabulary {
 public:
  /// A byte-level vocabulary is decoded to bytes here, once, so that words need no conversion.
  Vocabulary(std::span<const std::string_view> spellings, bool is_byte_level);

  /// These give `no_token` if there is none.
  Token find(std::string_view text) const { return slots_[slot_of(text)]; }
  Token find_spelling(std::string_view spelling) const;

  std::string_view text(Token token) const { return texts_[token]; }
  uint32_t size() const { return texts_.size(); }
  bool is_byte_level() const { return is_byte_level_; }

 private:
  size_t slot_of(std::string_view text) const;

  TokenTexts texts_;
  /// A hash table with linear probing, at most half full.
  std::vector<Token> slots_;
  bool is_byte_level_;
};

}  // namespace reprise::tokenizing

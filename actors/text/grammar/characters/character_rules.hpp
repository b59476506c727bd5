#pragma once

#include <map>

#include "actors/text/grammar/characters/character_set.hpp"
#include "actors/text/grammar/grammar_builder.hpp"

namespace reprise::grammar {

/// Builds the rules for one character of a set, in UTF-8 and, if `is_escaped`, with JSON's escapes.
class CharacterRules {
 public:
  CharacterRules(GrammarBuilder& builder, bool is_escaped) : builder_(builder), is_escaped_(is_escaped) {}

  NodeId rule(const CharacterSet& set);
  /// The bytes of a set's only character, if there is no other way to write it.
  std::optional<std::string> only_spelling(const CharacterSet& set) const;

 private:
  /// The digits of a number: UTF-8's continuation bytes, or hexadecimal. The value is the bits in each.
  enum class Digit : uint8_t { continuation = 6, hex = 4 };

  NodeId multibyte(const CharacterSet& set);
  NodeId after_backslash(const CharacterSet& set);
  /// `count` digits that spell one of `values`.
  NodeId digits(const CharacterSet& values, Digit digit, uint32_t count);
  /// A byte of `zero` plus a value's leading bits, and then `count` continuation bytes.
  void add_utf8(NodeId from, const CharacterSet& values, uint8_t zero, uint32_t count);
  void add_hex(NodeId from, const CharacterSet& values, uint32_t count);

  GrammarBuilder& builder_;
  bool is_escaped_;
  std::map<CharacterSet, NodeId> rules_;
  std::map<CharacterSet, NodeId> multibytes_;
  std::map<CharacterSet, NodeId> escapes_;
  std::map<std::tuple<Digit, uint32_t, CharacterSet>, NodeId> digits_;
};

}  // namespace reprise::grammar

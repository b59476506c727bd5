#pragma once

#include <bitset>
#include <unordered_map>

#include "actors/text/grammar/repeats.hpp"

namespace reprise::grammar {

/// A set of characters: any subset of ASCII, plus either all non-ASCII characters or none.
struct CharacterSet {
  static constexpr size_t ascii = 128;
  /// The bit for all other characters.
  static constexpr size_t beyond_ascii = ascii;

  std::bitset<ascii + 1> bits;
};

/// How a string is written.
struct Quoting {
  std::string_view open;
  std::string_view close;
  /// As in JSON. If not, each character stands for itself, and the string cannot contain `close`.
  bool is_escaped = false;
};

inline constexpr Quoting json_quoting{"\"", "\"", true};

/// Builds rules for quoted strings in valid UTF-8. Lengths count characters, whether escaped or not.
class StringRules {
 public:
  StringRules(GrammarBuilder& builder, Quoting quoting) : builder_(builder), quoting_(quoting) {}

  /// A quoted string.
  NodeId string(uint32_t min_characters = 0, std::optional<uint32_t> max_characters = {});
  /// A quoted string that is none of `names`: the key of a property that a schema does not list.
  NodeId string_other_than(std::vector<std::string_view> names);
  /// One character inside a string.
  NodeId character(const CharacterSet& set);
  /// Any further characters, and the closing quote.
  NodeId rest() { return characters().at_most({}); }

 private:
  Repeats& characters();
  NodeId any_character() { return character({~CharacterSet{}.bits}); }
  void add_ascii(NodeId start, const CharacterSet& set);
  void add_beyond_ascii(NodeId start);
  NodeId unicode_escape();

  GrammarBuilder& builder_;
  Quoting quoting_;
  std::unordered_map<decltype(CharacterSet::bits), NodeId> characters_;
  std::optional<Repeats> repeats_;
};

}  // namespace reprise::grammar

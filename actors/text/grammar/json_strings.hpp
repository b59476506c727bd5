#pragma once

#include <bitset>
#include <unordered_map>

#include "actors/text/grammar/repeats.hpp"

namespace reprise::grammar {

/// Some ASCII characters, and either all others or none.
struct CharacterSet {
  static constexpr size_t ascii = 128;
  /// The bit for all other characters.
  static constexpr size_t beyond_ascii = ascii;

  std::bitset<ascii + 1> bits;
};

/// Rules for JSON strings, in valid UTF-8. Lengths count characters, however they are spelt.
class JsonStrings {
 public:
  explicit JsonStrings(Builder& builder) : builder_(builder) {}

  /// With its quotes.
  Node string(uint32_t least_characters = 0, std::optional<uint32_t> most_characters = {});
  /// With its quotes, for the key of a property that a schema does not list.
  Node string_other_than(std::vector<std::string_view> names);
  /// One character inside a string.
  Node character(const CharacterSet& set);
  /// Any further characters, and the closing quote.
  Node rest() { return characters().at_most({}); }

 private:
  Repeats& characters();
  Node any_character() { return character({~CharacterSet{}.bits}); }
  void add_ascii(Node start, const CharacterSet& set);
  void add_beyond_ascii(Node start);
  Node unicode_escape();

  Builder& builder_;
  std::unordered_map<decltype(CharacterSet::bits), Node> characters_;
  std::optional<Repeats> repeats_;
};

}  // namespace reprise::grammar

#include "actors/text/grammar/string_rules.hpp"

#include <algorithm>

#include <map>

namespace reprise::grammar {

NodeId StringRules::string(uint32_t min_characters, std::optional<uint32_t> max_characters) {
  const uint32_t max = max_characters.value_or(UINT32_MAX);
  if (min_characters > max) return builder_.node();
  if (!quoting_.is_escaped) return builder_.text(quoting_.open, builder_.text_until(quoting_.close, end));
  NodeId start = characters().at_most(max - min_characters);
  for (uint32_t written = min_characters; written-- > 0;) {
    start = builder_.call(any_character(), start);
    if (max - written >= Grammar::plain_characters) builder_.mark_plain(start);
  }
  return builder_.text("\"", start);
}

NodeId StringRules::string_other_than(std::vector<std::string_view> names) {
  // A trie of the names, keyed by prefix. Once a string leaves the trie, any characters may follow.
  std::map<std::string_view, CharacterSet> next_characters{{"", {}}};
  for (const std::string_view name : names) {
    for (size_t length = 0; length < name.size(); ++length) {
      const size_t bit = std::min<size_t>(static_cast<uint8_t>(name[length]), CharacterSet::beyond_ascii);
      next_characters[name.substr(0, length)].bits.set(bit);
      if (bit == CharacterSet::beyond_ascii) break;
      next_characters.try_emplace(name.substr(0, length + 1));
    }
  }
  std::ranges::sort(names);
  std::map<std::string_view, NodeId> nodes;
  for (const auto& [prefix, taken] : next_characters) {
    CharacterSet others{~taken.bits};
    others.bits.reset(0);  // With every character, a set would take the escapes of the names' too.
    const NodeId node = nodes[prefix] = builder_.call(character(others), rest());
    if (!std::ranges::binary_search(names, prefix)) builder_.add_bytes(node, '"', '"', end);
    if (prefix.empty()) continue;
    CharacterSet last;
    last.bits.set(prefix.back());
    builder_.add_call(nodes.at(prefix.substr(0, prefix.size() - 1)), character(last), node);
  }
  return builder_.text("\"", nodes.at(""));
}

Repeats& StringRules::characters() {
  if (!repeats_) repeats_.emplace(builder_, any_character(), builder_.text("\"", end), true);
  return *repeats_;
}

NodeId StringRules::character(const CharacterSet& set) {
  if (const auto known = characters_.find(set.bits); known != characters_.end()) return known->second;
  const NodeId start = builder_.node();
  add_ascii(start, set);
  if (set.bits[CharacterSet::beyond_ascii]) add_beyond_ascii(start);
  if (set.bits.all()) builder_.add_jump(start, unicode_escape());
  return characters_[set.bits] = start;
}

void StringRules::add_ascii(NodeId start, const CharacterSet& set) {
  const auto is_bare = [&](size_t byte) {
    return byte < CharacterSet::ascii && set.bits[byte] && byte != '"' && byte != '\\';
  };
  for (uint8_t first = ' '; first < CharacterSet::ascii; ++first) {
    if (!is_bare(first)) continue;
    uint8_t last = first;
    while (is_bare(last + 1)) ++last;
    builder_.add_bytes(start, first, last, end);
    first = last;
  }
  constexpr std::string_view escaped = "\"\\/\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\/bfnrt";
  const NodeId letter = builder_.node();
  for (size_t index = 0; index < escaped.size(); ++index) {
    if (set.bits[escaped[index]]) builder_.add_bytes(letter, letters[index], letters[index], end);
  }
  builder_.add_bytes(start, '\\', '\\', letter);
}

/// The Unicode Standard's table of well-formed byte sequences.
void StringRules::add_beyond_ascii(NodeId start) {
  const NodeId one_more = builder_.bytes(0x80, 0xBF, end);
  const NodeId two_more = builder_.bytes(0x80, 0xBF, one_more);
  builder_.add_bytes(start, 0xC2, 0xDF, one_more);
  builder_.add_bytes(start, 0xE0, 0xE0, builder_.bytes(0xA0, 0xBF, one_more));
  builder_.add_bytes(start, 0xE1, 0xEC, two_more);
  builder_.add_bytes(start, 0xED, 0xED, builder_.bytes(0x80, 0x9F, one_more));
  builder_.add_bytes(start, 0xEE, 0xEF, two_more);
  builder_.add_bytes(start, 0xF0, 0xF0, builder_.bytes(0x90, 0xBF, two_more));
  builder_.add_bytes(start, 0xF1, 0xF3, builder_.bytes(0x80, 0xBF, two_more));
  builder_.add_bytes(start, 0xF4, 0xF4, builder_.bytes(0x80, 0x8F, two_more));
}

/// A surrogate comes only as one of a pair.
NodeId StringRules::unicode_escape() {
  const auto hex = [&](std::string_view digits, NodeId next) {
    const NodeId start = builder_.node();
    for (const char digit : digits) builder_.add_bytes(start, digit, digit, next);
    return start;
  };
  constexpr std::string_view any = "0123456789abcdefABCDEF";
  const NodeId last_two = hex(any, hex(any, end));
  const NodeId low_surrogate = builder_.text("\\u", hex("dD", hex("cdefCDEF", last_two)));
  const NodeId after_d =
      builder_.either({hex("01234567", last_two), hex("89abAB", hex(any, hex(any, low_surrogate)))});
  const NodeId below_or_above = hex("0123456789abcefABCEF", hex(any, last_two));
  return builder_.text("\\u", builder_.either({below_or_above, hex("dD", after_d)}));
}

}  // namespace reprise::grammar

#include "actors/text/grammar/characters/character_rules.hpp"

#include <algorithm>
#include <utility>

#include "actors/text/tokenizer/utf8.hpp"

namespace reprise::grammar {
namespace {

/// The characters that JSON can escape with one letter, and those letters.
constexpr std::u32string_view short_escapes = U"\"\\/\b\f\n\r\t";
constexpr std::string_view escape_letters = "\"\\/bfnrt";

/// The values from `first` to `last` in their leading bits, with any of `rest` in the others.
struct LeadingRun {
  uint8_t first = 0;
  uint8_t last = 0;
  CharacterSet rest;
};

std::vector<LeadingRun> by_leading_bits(const CharacterSet& values, uint32_t other_bits) {
  const char32_t mask = (1U << other_bits) - 1;
  std::map<uint8_t, std::vector<CharacterSet::Range>> rests;
  for (const auto& [first, last] : values.ranges()) {
    for (char32_t from = first; from <= last; from = (from | mask) + 1)
      rests[from >> other_bits].push_back({from & mask, std::min<char32_t>(last, from | mask) & mask});
  }
  std::vector<LeadingRun> runs;
  for (auto& [leading, ranges] : rests) {
    CharacterSet rest(std::move(ranges));
    if (!runs.empty() && runs.back().last + 1 == leading && runs.back().rest == rest) {
      runs.back().last = leading;
    } else {
      runs.push_back({leading, leading, std::move(rest)});
    }
  }
  return runs;
}

/// The members that may be escaped. Escapes take many nodes, so a needless `\u` is allowed only for all of
/// ASCII or all the rest.
CharacterSet escapable(const CharacterSet& set) {
  if (set == CharacterSet::all()) return set;
  const CharacterSet ascii = set & (CharacterSet::between(0, 0x1F) | CharacterSet::of(short_escapes));
  return set.contains(CharacterSet::beyond_ascii()) ? ascii | CharacterSet::beyond_ascii() : ascii;
}

}  // namespace

NodeId CharacterRules::rule(const CharacterSet& set) {
  if (const auto known = rules_.find(set); known != rules_.end()) return known->second;
  const NodeId start = builder_.node();
  CharacterSet bare = set & CharacterSet::between(0, 0x7F);
  if (is_escaped_) {
    bare = bare - CharacterSet::between(0, 0x1F) - CharacterSet::of(U"\"\\");
    if (const CharacterSet escaped = escapable(set); !escaped.empty())
      builder_.add_bytes(start, '\\', '\\', after_backslash(escaped));
  }
  add_utf8(start, bare, 0, 0);
  if (const CharacterSet others = set & CharacterSet::beyond_ascii(); !others.empty())
    builder_.add_jump(start, multibyte(others));
  return rules_[set] = start;
}

std::optional<std::string> CharacterRules::only_spelling(const CharacterSet& set) const {
  const std::optional<char32_t> character = set.single();
  if (!character || (is_escaped_ && (*character < ' ' || short_escapes.contains(*character))))
    return std::nullopt;
  std::string bytes;
  tokenizing::append_code_point(bytes, *character);
  return bytes;
}

NodeId CharacterRules::multibyte(const CharacterSet& set) {
  if (const auto known = multibytes_.find(set); known != multibytes_.end()) return known->second;
  const NodeId start = builder_.node();
  add_utf8(start, set & CharacterSet::between(0x80, 0x7FF), 0xC0, 1);
  add_utf8(start, set & CharacterSet::between(0x800, 0xFFFF), 0xE0, 2);
  add_utf8(start, set - CharacterSet::between(0, 0xFFFF), 0xF0, 3);
  return multibytes_[set] = start;
}

NodeId CharacterRules::after_backslash(const CharacterSet& set) {
  if (const auto known = escapes_.find(set); known != escapes_.end()) return known->second;
  const NodeId start = builder_.node();
  for (size_t index = 0; index < short_escapes.size(); ++index) {
    if (set.contains(short_escapes[index]))
      builder_.add_bytes(start, escape_letters[index], escape_letters[index], end);
  }
  CharacterSet units = set & CharacterSet::between(0, 0xFFFF);
  if (set != CharacterSet::all()) units = units - CharacterSet::of(short_escapes);
  if (!units.empty()) builder_.add_bytes(start, 'u', 'u', digits(units, Digit::hex, 4));
  if (set.contains(CharacterSet::last_code_point)) {
    const NodeId high_surrogate = digits(CharacterSet::between(0xD800, 0xDBFF), Digit::hex, 4);
    const NodeId low_surrogate = digits(CharacterSet::between(0xDC00, 0xDFFF), Digit::hex, 4);
    builder_.add_bytes(start, 'u', 'u', builder_.call(high_surrogate, builder_.text("\\u", low_surrogate)));
  }
  return escapes_[set] = start;
}

NodeId CharacterRules::digits(const CharacterSet& values, Digit digit, uint32_t count) {
  if (count == 0) return end;
  const std::tuple key{digit, count, values};
  if (const auto known = digits_.find(key); known != digits_.end()) return known->second;
  const NodeId start = builder_.node();
  if (digit == Digit::hex) {
    add_hex(start, values, count - 1);
  } else {
    add_utf8(start, values, 0x80, count - 1);
  }
  return digits_[key] = start;
}

void CharacterRules::add_utf8(NodeId from, const CharacterSet& values, uint8_t zero, uint32_t count) {
  for (const auto& [first, last, rest] :
       by_leading_bits(values, std::to_underlying(Digit::continuation) * count))
    builder_.add_bytes(from, zero + first, zero + last, digits(rest, Digit::continuation, count));
}

void CharacterRules::add_hex(NodeId from, const CharacterSet& values, uint32_t count) {
  for (const auto& [first, last, rest] : by_leading_bits(values, std::to_underlying(Digit::hex) * count)) {
    const NodeId next = digits(rest, Digit::hex, count);
    builder_.add_bytes(from, '0' + first, '0' + std::min<int>(last, 9), next);
    for (const char ten : {'a', 'A'})
      builder_.add_bytes(from, ten + std::max(first - 10, 0), ten + last - 10, next);
  }
}

}  // namespace reprise::grammar

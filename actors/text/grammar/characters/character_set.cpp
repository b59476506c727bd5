#include "actors/text/grammar/characters/character_set.hpp"

#include <algorithm>

#include "actors/text/tokenizer/utf8.hpp"

namespace reprise::grammar {

CharacterSet::CharacterSet(std::vector<Range> ranges) {
  std::ranges::sort(ranges);
  for (const Range& range : ranges) {
    if (ranges_.empty() || range.first > ranges_.back().last + 1) {
      ranges_.push_back(range);
    } else {
      ranges_.back().last = std::max(ranges_.back().last, range.last);
    }
  }
}

CharacterSet CharacterSet::of(std::u32string_view characters) {
  std::vector<Range> ranges;
  for (const char32_t character : characters) ranges.push_back({character, character});
  return CharacterSet(std::move(ranges));
}

const CharacterSet& CharacterSet::all() {
  static const CharacterSet set = between(0xD800, 0xDFFF).gaps();
  return set;
}

const CharacterSet& CharacterSet::beyond_ascii() {
  static const CharacterSet set = ~between(0, 0x7F);
  return set;
}

std::optional<char32_t> CharacterSet::single() const {
  if (ranges_.size() != 1 || ranges_[0].first != ranges_[0].last) return std::nullopt;
  return ranges_[0].first;
}

bool CharacterSet::contains(char32_t character) const {
  const auto range = std::ranges::lower_bound(ranges_, character, {}, &Range::last);
  return range != ranges_.end() && range->first <= character;
}

CharacterSet CharacterSet::operator|(const CharacterSet& other) const {
  std::vector<Range> both = ranges_;
  both.insert(both.end(), other.ranges_.begin(), other.ranges_.end());
  return CharacterSet(std::move(both));
}

CharacterSet CharacterSet::gaps() const {
  CharacterSet gaps;
  char32_t first = 0;
  for (const Range& range : ranges_) {
    if (first < range.first) gaps.ranges_.push_back({first, range.first - 1});
    first = range.last + 1;
  }
  if (first <= last_code_point) gaps.ranges_.push_back({first, last_code_point});
  return gaps;
}

std::u32string code_points_of(std::string_view text) {
  std::u32string points;
  for (; !text.empty(); text.remove_prefix(tokenizing::first_character(text).size()))
    points += tokenizing::first_code_point(text);
  return points;
}

}  // namespace reprise::grammar

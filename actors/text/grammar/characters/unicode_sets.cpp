#include "actors/text/grammar/characters/unicode_sets.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>

namespace reprise::grammar {
namespace {

using RangesByCategory = std::map<std::string_view, std::vector<CharacterSet::Range>>;

RangesByCategory read_categories() {
  constexpr auto last = static_cast<utf8proc_int32_t>(CharacterSet::last_code_point);
  RangesByCategory categories;
  for (utf8proc_int32_t first = 0, point = 0; point <= last; ++point) {
    if (point < last && utf8proc_category(point + 1) == utf8proc_category(first)) continue;
    categories[utf8proc_category_string(first)].push_back(
        {static_cast<char32_t>(first), static_cast<char32_t>(point)});
    first = point + 1;
  }
  return categories;
}

/// Only letters that map to each other, on which all engines agree. The Kelvin sign is no case of `k` here.
std::map<char32_t, char32_t> read_other_cases() {
  constexpr utf8proc_int32_t last_cased = 0x1FFFF;
  std::map<char32_t, char32_t> others;
  for (utf8proc_int32_t upper = 0; upper <= last_cased; ++upper) {
    const utf8proc_int32_t lower = utf8proc_tolower(upper);
    if (lower == upper || utf8proc_toupper(lower) != upper) continue;
    others.emplace(upper, lower);
    others.emplace(lower, upper);
  }
  return others;
}

}  // namespace

std::optional<CharacterSet> general_category(std::string_view name) {
  static const RangesByCategory categories = read_categories();
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> long_names{{{"Letter", "L"},
                                                                                     {"Mark", "M"},
                                                                                     {"Number", "N"},
                                                                                     {"Punctuation", "P"},
                                                                                     {"Symbol", "S"},
                                                                                     {"Separator", "Z"}}};
  for (const auto& [long_name, short_name] : long_names) {
    if (name == long_name) name = short_name;
  }
  std::vector<CharacterSet::Range> found;
  for (const auto& [category, ranges] : categories) {
    if (category.starts_with(name)) found.insert(found.end(), ranges.begin(), ranges.end());
  }
  if (name.empty() || found.empty()) return std::nullopt;
  return CharacterSet(std::move(found));
}

CharacterSet in_either_case(const CharacterSet& set) {
  static const std::map<char32_t, char32_t> others = read_other_cases();
  std::vector<CharacterSet::Range> ranges = set.ranges();
  for (const auto& [first, last] : set.ranges()) {
    for (auto letter = others.lower_bound(first); letter != others.end() && letter->first <= last; ++letter) {
      const char32_t other = letter->second;
      if (other < first || other > last) ranges.push_back({other, other});
    }
  }
  return CharacterSet(std::move(ranges));
}

}  // namespace reprise::grammar

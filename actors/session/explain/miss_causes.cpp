#include "actors/session/explain/miss_causes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "actors/session/tuning.hpp"
#include "actors/text/tokenizer/common_prefix_length.hpp"
#include "actors/text/tokenizer/regex.hpp"
#include "schema/util/json.hpp"

namespace reprise {
namespace {

using tokenizing::Regex;

std::string whole_word(std::string_view pattern) {
  return fmt::format("(?<![A-Za-z0-9])(?:{})(?![A-Za-z0-9])", pattern);
}

const Regex& timestamp_pattern() {
  static const Regex pattern = [] {
    const std::string clock = R"(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm]|Z|[+-]\d\d:?\d\d)?)";
    const std::string numeric_date = R"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})";
    const std::string month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
    const std::string day = R"(\d\d?(?:st|nd|rd|th)?)";
    const std::string weekday = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?";
    const std::string unix_time = R"(1\d{9}(?:\d{3})?(?:\.\d+)?)";
    const std::string part = fmt::format(R"((?:{0}(?:{1}|(?:{2} +{3}|{3} {2})(?:,? \d{{4}})?)|{4}|{5}))",
                                         weekday, numeric_date, month, day, clock, unix_time);
    return Regex(whole_word(fmt::format("{0}(?:(?:T|,? | at ){0})*", part)));
  }();
  return pattern;
}

/// A long word with some digits in it, or a shorter one of hexadecimal digits.
const Regex& id_pattern() {
  static const Regex pattern(
      whole_word(R"((?=(?:[A-Za-z_-]*\d){2})[A-Za-z0-9_-]{8,}|(?=[a-f]*\d)[0-9a-f]{5,})"));
  return pattern;
}

/// The end of the match that `offset` lies in, or just after.
std::optional<size_t> end_of_match_at(const Regex& pattern, std::string_view text, size_t offset) {
  constexpr size_t reach_bytes = 128;
  const size_t begin = offset - std::min(offset, reach_bytes);
  std::string window(text.substr(begin, 2 * reach_bytes));
  // The window may cut a character in two, and the patterns are ASCII.
  std::ranges::replace_if(window, [](unsigned char byte) { return byte >= 0x80; }, ' ');
  for (auto match = pattern.find(window); match && begin + match->begin <= offset;
       match = pattern.find(window, match->end)) {
    if (offset <= begin + match->end) return begin + match->end;
  }
  return std::nullopt;
}

std::string with_sorted_keys(const Json& value) {
  std::vector<std::string> parts;
  if (value.is(Json::Type::array)) {
    for (const Json& item : value.items()) parts.push_back(with_sorted_keys(item));
    return fmt::format("[{}]", fmt::join(parts, ","));
  }
  if (!value.is(Json::Type::object)) return value.dump();
  for (const auto& [key, member] : value.members())
    parts.push_back(fmt::format("{:?}:{}", key, with_sorted_keys(member)));
  std::ranges::sort(parts);
  return fmt::format("{{{}}}", fmt::join(parts, ","));
}

std::vector<std::string> sorted_tools(std::string_view tools) {
  std::vector<std::string> sorted;
  if (tools.empty()) return sorted;
  const JsonDocument document(tools);
  for (const Json& tool : document.root().items()) sorted.push_back(with_sorted_keys(tool));
  std::ranges::sort(sorted);
  return sorted;
}

}  // namespace

std::optional<VolatileWord> volatile_word_at(std::string_view before, std::string_view after, size_t offset) {
  for (const MissCause cause : {MissCause::timestamp, MissCause::id}) {
    const Regex& pattern = cause == MissCause::timestamp ? timestamp_pattern() : id_pattern();
    const std::optional<size_t> end_before = end_of_match_at(pattern, before, offset);
    const std::optional<size_t> end_after = end_of_match_at(pattern, after, offset);
    if (end_before && end_after && std::max(*end_before, *end_after) > offset)
      return VolatileWord{cause, *end_before, *end_after};
  }
  return std::nullopt;
}

size_t shared_bytes_but_for_volatile_words(std::string_view before, std::string_view after) {
  const size_t size = after.size();
  for (size_t words = 0; words < tuning::volatile_words; ++words) {
    const auto word = volatile_word_at(before, after, common_prefix_length(before, after));
    if (!word) break;
    before.remove_prefix(word->end_before);
    after.remove_prefix(word->end_after);
  }
  return size - after.size() + common_prefix_length(before, after);
}

bool are_the_same_tools(std::string_view before, std::string_view after) {
  return sorted_tools(before) == sorted_tools(after);
}

}  // namespace reprise

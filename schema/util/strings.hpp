#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace reprise {

/// Changes ASCII letters only.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

/// The count that follows the first of `cues` to have one.
inline std::optional<size_t> count_after(std::string_view text,
                                         std::initializer_list<std::string_view> cues) {
  for (const std::string_view cue : cues) {
    const size_t at = text.find(cue);
    size_t count = 0;
    if (at != text.npos &&
        std::from_chars(text.begin() + at + cue.size(), text.end(), count).ec == std::errc())
      return count;
  }
  return std::nullopt;
}

}  // namespace reprise

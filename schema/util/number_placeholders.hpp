#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reprise {

/// Works around two kinds of number that simdjson refuses: 20-digit integers beyond 64 bits, and reals beyond
/// a double. JavaScript prints the largest 64-bit integer as one of those, and tool schemas contain it. Each
/// is replaced by a longer integer, which simdjson keeps as text.
class NumberPlaceholders {
 public:
  /// `json` with placeholders for those numbers.
  std::string substitute(std::string_view json);
  /// A part of that text, with the numbers themselves.
  std::string restore(std::string json) const;

 private:
  /// A placeholder is this, which the text does not have, and an index.
  std::string prefix_;
  std::vector<std::string> numbers_;
};

}  // namespace reprise

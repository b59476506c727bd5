#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reprise {

/// simdjson keeps an integer of over 20 digits as text, but refuses one of 20 that is beyond 64 bits, and a
/// real beyond a double. JavaScript prints the largest 64-bit integer as one of those, and tools' schemas
/// have it. So each is parsed as a long integer that stands in for it.
class NumberStandIns {
 public:
  /// `json` with stand-ins for those numbers.
  std::string put_in(std::string_view json);
  /// A part of that text, with the numbers themselves.
  std::string take_out(std::string json) const;

 private:
  /// A stand-in is this, which the text does not have, and an index.
  std::string prefix_;
  std::vector<std::string> numbers_;
};

}  // namespace reprise

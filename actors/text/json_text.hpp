#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "schema/util/json.hpp"

namespace reprise {

inline constexpr std::string_view json_white_space = " \t\r\n";

inline std::string_view without_leading_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(json_white_space), text.size()));
}

inline std::string_view without_trailing_space(std::string_view text) {
  return text.substr(0, text.find_last_not_of(json_white_space) + 1);
}

/// JSON text with a space after each comma and colon, as a chat template's `tojson` has it.
std::string in_template_style(std::string_view json);

/// The source text of each value in `container`, which must be a valid JSON array or object.
std::vector<std::string_view> texts_of_values(std::string_view container);

/// Finds the end of an array or an object whose text comes a byte at a time. It does not validate, but gives
/// up early on most text that is not JSON.
class JsonScanner {
 public:
  enum class Status { open, closed, broken };

  Status push(char byte);
  bool in_string() const { return in_string_; }
  bool is_escaped() const { return escaped_; }
  size_t depth() const { return depth_; }

 private:
  size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace reprise

#include "apps/reprise/inspect/terminal_text.hpp"

#include <fmt/ranges.h>

#include <vector>

namespace reprise {

namespace {

/// JSON does not escape the control characters U+007F to U+009F, which a terminal may interpret.
std::string with_controls_escaped(std::string_view json) {
  std::string safe;
  for (size_t index = 0; index < json.size(); ++index) {
    const bool is_c1 = json[index] == '\xC2' && static_cast<unsigned char>(json[index + 1]) < 0xA0;
    if (is_c1) ++index;
    if (is_c1 || json[index] == '\x7F') {
      safe += fmt::format("\\u{:04x}", static_cast<unsigned char>(json[index]));
    } else {
      safe += json[index];
    }
  }
  return safe;
}

}  // namespace

std::string escaped(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string escaped_at(const Json& object, std::string_view key) {
  const auto text = object.find(key);
  return text ? escaped(text->as_string()) : "";
}

std::string format_counts(const Json& object) {
  std::vector<std::string> parts;
  for (const auto& [name, count] : object.members()) {
    if (count.as_int() != 0) parts.push_back(fmt::format("{} {}", escaped(name), count.as_int()));
  }
  return parts.empty() ? "none" : fmt::to_string(fmt::join(parts, ", "));
}

void print_json(const Json& value) {
  fmt::println("{}", with_controls_escaped(value.dump()));
}

}  // namespace reprise

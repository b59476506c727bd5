#include "actors/cluster/config/plain_text.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <ranges>

#include "schema/error.hpp"
#include "schema/util/file.hpp"

namespace reprise {

std::string plain_text(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  for (const char letter : without_byte_order_mark(bytes)) {
    if (letter == '\n' && text.ends_with('\r')) text.pop_back();
    text += letter;
  }
  return text;
}

void require_utf8(std::string_view line, const std::filesystem::path& file, size_t number) {
  if (line.contains('\0') || !simdjson::validate_utf8(line))
    throw Error::invalid(
        fmt::format("{}:{}: the file is not UTF-8 text; save it as UTF-8", file.string(), number));
}

std::vector<TextLine> significant_lines(std::string_view bytes) {
  constexpr std::string_view blanks = " \t";
  std::string text = plain_text(bytes);
  std::ranges::replace(text, '\r', '\n');
  std::vector<TextLine> lines;
  for (size_t number = 0; const auto part : std::views::split(text, '\n')) {
    ++number;
    std::string_view line(part);
    line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
    line = line.substr(0, line.find_last_not_of(blanks) + 1);
    if (!line.empty() && !line.starts_with('#')) lines.push_back({number, std::string(line)});
  }
  return lines;
}

std::vector<TextLine> significant_lines(std::string_view bytes, const std::filesystem::path& file) {
  std::vector<TextLine> lines = significant_lines(bytes);
  for (const auto& [number, text] : lines) require_utf8(text, file, number);
  return lines;
}

}  // namespace reprise

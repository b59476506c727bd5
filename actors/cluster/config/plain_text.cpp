#include "actors/cluster/config/plain_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "schema/error.hpp"
#include "schema/util/file.hpp"

namespace reprise {

std::string plain_text(std::string_view bytes, const std::filesystem::path& file) {
  // The mark alone does not tell, since a secret may be random bytes.
  if ((bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) && bytes.contains('\0'))
    throw Error::invalid(fmt::format("{}:1: the file is UTF-16; save it as UTF-8", file.string()));
  bytes = without_byte_order_mark(bytes);

  std::string text;
  text.reserve(bytes.size());
  for (const char letter : bytes) {
    if (letter == '\n' && text.ends_with('\r')) text.pop_back();
    text += letter;
  }
  return text;
}

std::vector<TextLine> significant_lines(std::string_view bytes, const std::filesystem::path& file) {
  constexpr std::string_view blanks = " \t";
  std::string text = plain_text(bytes, file);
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

}  // namespace reprise

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace reprise {

/// The whole of a file. Throws an `Error` that names it.
std::string read_file(const std::filesystem::path& path);

/// Editors on Windows begin a text with one.
constexpr std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.starts_with(mark) ? text.substr(mark.size()) : text;
}

}  // namespace reprise

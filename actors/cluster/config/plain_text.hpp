#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace reprise {

/// A file's bytes without a byte-order mark, and with LF for CRLF.
std::string plain_text(std::string_view bytes);

/// Throws an `Error` that names the file and the line, unless `line` is UTF-8 text.
void require_utf8(std::string_view line, const std::filesystem::path& file, size_t number);

struct TextLine {
  /// From 1.
  size_t number = 0;
  std::string text;
};

/// A list's trimmed lines, without blank lines and `#` comments. A line may end in LF, CRLF or CR.
std::vector<TextLine> significant_lines(std::string_view bytes);
/// The same, with `require_utf8` applied to each.
std::vector<TextLine> significant_lines(std::string_view bytes, const std::filesystem::path& file);

}  // namespace reprise

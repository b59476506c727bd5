#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace reprise {

/// What a person wrote in `file`, given its bytes: with no byte-order mark, and with `\n` to end its lines.
/// Throws an `Error` if it was saved as UTF-16.
std::string plain_text(std::string_view bytes, const std::filesystem::path& file);

struct TextLine {
  /// From 1.
  size_t number = 0;
  std::string text;
};

/// The lines of such a text, however they end, without their margins, the blank ones and the `#` comments.
std::vector<TextLine> significant_lines(std::string_view bytes, const std::filesystem::path& file);

}  // namespace reprise

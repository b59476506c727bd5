#include "actors/cluster/config/toml_nesting.hpp"

#include <algorithm>
#include <vector>

#include "schema/limits.hpp"

namespace reprise {
namespace {

/// The length, with its quotes, of the string that `text` starts with. Nothing if it is unterminated.
std::optional<size_t> quoted_length(std::string_view text) {
  const char quote = text.front();
  const bool is_multiline = text.starts_with(R"(""")") || text.starts_with("'''");
  const std::string_view mark = text.substr(0, is_multiline ? 3 : 1);
  for (size_t at = mark.size(); at < text.size() && (is_multiline || text[at] != '\n'); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (text.substr(at).starts_with(mark)) {
      // A multi-line string may end with quotes of its own.
      return is_multiline ? std::min(text.find_first_not_of(quote, at), text.size()) : at + 1;
    }
  }
  return std::nullopt;
}

/// A string or a comment is one token, and so is each character outside them.
std::optional<size_t> token_length(std::string_view text) {
  if (text.front() == '"' || text.front() == '\'') return quoted_length(text);
  return text.front() == '#' ? std::min(text.find('\n'), text.size()) : 1;
}

}  // namespace

TomlNesting scan_nesting(std::string_view text) {
  struct Level {
    Bracket bracket;
    size_t depth = 0;
  };
  std::vector<Level> open;
  size_t depth = 0;
  for (size_t line = 1; !text.empty();) {
    const std::optional<size_t> length = token_length(text);
    if (!length) return {};
    const char symbol = text.front();
    if (symbol == '[' || symbol == '{') {
      open.push_back({{symbol, line}, ++depth});
    } else if ((symbol == ']' || symbol == '}') && !open.empty()) {
      if (open.back().bracket.symbol != (symbol == ']' ? '[' : '{')) break;
      depth = open.back().depth - 1;
      open.pop_back();
    } else if (symbol == '.') {
      ++depth;
    } else if (symbol == ',' || symbol == '\n') {
      depth = open.empty() ? 0 : open.back().depth;
    }
    if (depth > limits::toml_depth) return {.too_deep_line = line};
    line += static_cast<size_t>(std::ranges::count(text.substr(0, *length), '\n'));
    text.remove_prefix(*length);
  }
  return open.empty() ? TomlNesting() : TomlNesting{.unclosed = open.back().bracket};
}

}  // namespace reprise

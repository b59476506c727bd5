#include <fmt/format.h>
#include <toml.hpp>

#include <algorithm>
#include <ranges>

#include "actors/cluster/config/plain_text.hpp"
#include "actors/cluster/config/setting_node.hpp"
#include "schema/limits.hpp"

// By default the parser skips past an error to look for more. It may then loop for ever, or take a string's
// brackets for real ones and overflow the stack. So the first error ends the parse.
template <>
void toml::detail::context<toml::type_config>::report_error(error_info err) {
  throw syntax_error("", {std::move(err)});
}

namespace reprise {
namespace {

struct Bracket {
  char symbol = 0;
  size_t line = 0;
};

/// The first thing that is wrong with how a TOML text nests, if anything is.
struct TomlNesting {
  /// Where it goes past `limits::toml_depth`. Each open bracket is a level, as is each dot of a key.
  std::optional<size_t> too_deep_line;
  std::optional<Bracket> unclosed;
};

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

/// Scans without recursion. It agrees with a TOML parser up to the text's first syntax error.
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

Setting from_toml(const toml::value& value, const std::string& key,
                  const std::shared_ptr<const std::filesystem::path>& file) {
  const auto line = static_cast<uint32_t>(value.location().first_line_number());
  auto node = std::make_shared<Setting::Node>(file, std::max(line, 1U), key);
  if (value.is_boolean()) {
    node->value = value.as_boolean();
  } else if (value.is_integer()) {
    node->value = value.as_integer();
  } else if (value.is_floating()) {
    node->value = value.as_floating();
  } else if (value.is_string()) {
    node->value = value.as_string();
  } else if (value.is_array()) {
    auto& list = node->value.emplace<Setting::Node::List>();
    for (const toml::value& item : value.as_array()) list.push_back(from_toml(item, key, file));
  } else if (value.is_table()) {
    auto& table = node->value.emplace<Setting::Node::Table>();
    for (const auto& [name, member] : value.as_table()) table.push_back(from_toml(member, name, file));
    std::ranges::sort(table, {}, [](const Setting& entry) { return std::pair(entry.line(), entry.key()); });
  }
  return Setting(std::move(node));
}

/// A hint for the commonest mistakes, which the parser describes only in its own terms. Empty for any other.
std::string_view hint_for(const toml::source_location& place) {
  if (place.lines().empty()) return {};
  const std::string_view line = place.first_line();
  for (const std::string_view lookalike : {"\u00A0", "\u2018", "\u2019", "\u201C", "\u201D"}) {
    if (line.contains(lookalike))
      return "the line has a curly quote or a no-break space, so type a plain one";
  }
  if (line.substr(std::min(place.first_column_number() - 1, line.size())).starts_with('\\'))
    return "put text with a backslash in single quotes";

  const size_t equals = line.rfind('=', place.first_column_number() - 1);
  if (equals == std::string_view::npos) return {};
  std::string_view value = line.substr(equals + 1, line.find_first_of(",}#", equals) - equals - 1);
  value.remove_prefix(std::min(value.find_first_not_of(" \t["), value.size()));
  const bool is_bare_text = value.find_first_of("\"'={") == std::string_view::npos &&
                            value.find_first_not_of("0123456789_+-. \t]") != std::string_view::npos &&
                            !value.starts_with("true") && !value.starts_with("false");
  return is_bare_text ? "put a name, an address, a path or a size in quotes" : "";
}

size_t line_of(const toml::error_info& error) {
  return error.locations().empty() ? 1 : error.locations().front().first.first_line_number();
}

/// The parser's own report quotes the lines at fault, which may hold an API key. This points to them instead.
std::string explain(const toml::error_info& error, const TomlNesting& nesting) {
  std::string explanation = error.title();
  if (explanation.starts_with("toml::")) explanation.erase(0, explanation.find(' ') + 1);
  for (const auto& [place, remark] : error.locations()) {
    explanation += fmt::format("; line {}, column {}: {}", place.first_line_number(),
                               place.first_column_number(), remark);
  }
  const std::string_view hint = error.locations().empty() ? "" : hint_for(error.locations().front().first);
  if (!hint.empty()) return fmt::format("{}; {}", explanation, hint);
  // The parser takes what follows for more items, and complains of those.
  if (const auto& bracket = nesting.unclosed; bracket && bracket->line <= line_of(error))
    return fmt::format("the {} on line {} is not closed; {}", bracket->symbol, bracket->line, explanation);
  if (!error.suffix().empty()) explanation += "\n" + error.suffix();
  while (explanation.ends_with('\n')) explanation.pop_back();
  return explanation;
}

}  // namespace

Settings Settings::parse(std::string_view text, const std::filesystem::path& file) {
  const std::string plain = plain_text(text);
  // The parser would blame a bad encoding on the next line, and on another cause.
  for (size_t number = 0; const auto line : std::views::split(plain, '\n'))
    require_utf8(std::string_view(line), file, ++number);
  const TomlNesting nesting = scan_nesting(plain);
  // The parser recurses for each level.
  if (nesting.too_deep_line) {
    throw Error::invalid(fmt::format("{}:{}: nested deeper than {} levels", file.string(),
                                     *nesting.too_deep_line, limits::toml_depth));
  }
  try {
    // Version 1.1 lets an inline table span lines.
    const toml::value root = toml::parse({plain.begin(), plain.end()}, file.string(), toml::spec::v(1, 1, 0));
    return Settings(from_toml(root, "", std::make_shared<std::filesystem::path>(file)));
  } catch (const toml::syntax_error& failure) {
    const toml::error_info& error = failure.errors().front();
    throw Error::invalid(
        fmt::format("{}:{}: not valid TOML: {}", file.string(), line_of(error), explain(error, nesting)));
  }
}

}  // namespace reprise

#include <fmt/format.h>
#include <simdjson.h>
#include <toml.hpp>

#include <algorithm>
#include <ranges>

#include "actors/cluster/plain_text.hpp"
#include "actors/cluster/setting_node.hpp"
#include "schema/limits.hpp"

// After a fault, the parser skips ahead to look for more. In a list or an inline table it may go back
// instead, and never end. Only the first fault is reported, so these two skip the rest of the file.
template <>
void toml::detail::skip_array_like(location& loc, const context<type_config>& /*ctx*/) {
  while (!loc.eof()) loc.advance();
}

template <>
void toml::detail::skip_inline_table_like(location& loc, const context<type_config>& ctx) {
  skip_array_like(loc, ctx);
}

namespace reprise {
namespace {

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

/// The parser recurses for each bracket and each part of a dotted key. Counting those in strings too is
/// harmless.
void check_nesting(std::string_view text, const std::filesystem::path& file) {
  size_t line = 1;
  size_t brackets = 0;
  size_t dots = 0;
  for (const char letter : text) {
    if (letter == '\n') ++line;
    if (letter == '[' || letter == '{') ++brackets;
    if ((letter == ']' || letter == '}') && brackets > 0) --brackets;
    dots = letter == '\n' || letter == ',' ? 0 : dots + (letter == '.' ? 1 : 0);
    if (std::max(brackets, dots) > limits::toml_depth) {
      throw Error::invalid(
          fmt::format("{}:{}: nested deeper than {} levels", file.string(), line, limits::toml_depth));
    }
  }
}

/// The parser would blame the next line, and another cause.
void check_encoding(std::string_view text, const std::filesystem::path& file) {
  for (size_t number = 0; const auto part : std::views::split(text, '\n')) {
    ++number;
    const std::string_view line(part);
    if (line.contains('\0') || !simdjson::validate_utf8(line))
      throw Error::invalid(
          fmt::format("{}:{}: the file is not UTF-8 text; save it as UTF-8", file.string(), number));
  }
}

/// For the two commonest slips, which the parser describes only in its own terms. Empty for any other.
std::string_view mend_for(const toml::source_location& place) {
  if (place.lines().empty()) return {};
  const std::string_view line = place.first_line();
  for (const std::string_view lookalike : {"\u00A0", "\u2018", "\u2019", "\u201C", "\u201D"}) {
    if (line.contains(lookalike))
      return "the line has a curly quote or a no-break space, so type a plain one";
  }

  const size_t equals = line.rfind('=', place.first_column_number() - 1);
  if (equals == std::string_view::npos) return {};
  std::string_view value = line.substr(equals + 1, line.find_first_of(",}#", equals) - equals - 1);
  value.remove_prefix(std::min(value.find_first_not_of(" \t["), value.size()));
  const bool is_bare_text = value.find_first_of("\"'={") == std::string_view::npos &&
                            value.find_first_not_of("0123456789_+-. \t]") != std::string_view::npos &&
                            !value.starts_with("true") && !value.starts_with("false");
  return is_bare_text ? "put a name, an address, a path or a size in quotes" : "";
}

/// The parser's own report quotes the lines at fault, which may hold an API key. This points to them instead.
std::string explain(const toml::error_info& fault) {
  std::string explanation = fault.title();
  if (explanation.starts_with("toml::")) explanation.erase(0, explanation.find(' ') + 1);
  for (const auto& [place, remark] : fault.locations()) {
    explanation += fmt::format("; line {}, column {}: {}", place.first_line_number(),
                               place.first_column_number(), remark);
  }
  const std::string_view mend = fault.locations().empty() ? "" : mend_for(fault.locations().front().first);
  if (!mend.empty()) return fmt::format("{}; {}", explanation, mend);
  if (!fault.suffix().empty()) explanation += "\n" + fault.suffix();
  while (explanation.ends_with('\n')) explanation.pop_back();
  return explanation;
}

}  // namespace

Settings Settings::parse(std::string_view text, const std::filesystem::path& file) {
  const std::string plain = plain_text(text, file);
  check_encoding(plain, file);
  check_nesting(plain, file);
  // Version 1.1 lets an inline table span lines.
  const auto parsed = toml::try_parse({plain.begin(), plain.end()}, file.string(), toml::spec::v(1, 1, 0));
  if (parsed.is_ok())
    return Settings(from_toml(parsed.unwrap(), "", std::make_shared<std::filesystem::path>(file)));

  const toml::error_info& fault = parsed.unwrap_err().front();
  const size_t line = fault.locations().empty() ? 1 : fault.locations().front().first.first_line_number();
  throw Error::invalid(fmt::format("{}:{}: not valid TOML: {}", file.string(), line, explain(fault)));
}

}  // namespace reprise

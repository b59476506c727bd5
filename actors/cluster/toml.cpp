#include <fmt/format.h>
#include <toml.hpp>

#include <algorithm>

#include "actors/cluster/setting_node.hpp"
#include "schema/limits.hpp"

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

/// The parser's own report quotes the lines at fault, which may hold an API key. This points to them instead.
std::string explain(const toml::error_info& fault) {
  std::string explanation = fault.title();
  if (explanation.starts_with("toml::")) explanation.erase(0, explanation.find(' ') + 1);
  for (const auto& [place, remark] : fault.locations()) {
    explanation += fmt::format("; line {}, column {}: {}", place.first_line_number(),
                               place.first_column_number(), remark);
  }
  if (!fault.suffix().empty()) explanation += "\n" + fault.suffix();
  while (explanation.ends_with('\n')) explanation.pop_back();
  return explanation;
}

}  // namespace

Settings Settings::parse(std::string_view text, const std::filesystem::path& file) {
  if (text.contains('\0')) {
    throw Error::invalid(fmt::format("{}:1: the file is not UTF-8 text; save it as UTF-8", file.string()));
  }
  check_nesting(text, file);
  // Version 1.1 lets an inline table span lines.
  const auto parsed = toml::try_parse({text.begin(), text.end()}, file.string(), toml::spec::v(1, 1, 0));
  if (parsed.is_ok())
    return Settings(from_toml(parsed.unwrap(), "", std::make_shared<std::filesystem::path>(file)));

  const toml::error_info& fault = parsed.unwrap_err().front();
  const size_t line = fault.locations().empty() ? 1 : fault.locations().front().first.first_line_number();
  throw Error::invalid(fmt::format("{}:{}: not valid TOML: {}", file.string(), line, explain(fault)));
}

}  // namespace reprise

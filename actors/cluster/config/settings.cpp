#include "actors/cluster/config/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <utility>

#include "actors/cluster/config/setting_node.hpp"
#include "schema/util/byte_size.hpp"

namespace reprise {
namespace {

/// Levenshtein's, ignoring case.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::ranges::iota(row, size_t{0});
  for (const unsigned char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(to[column - 1]));
      diagonal = std::exchange(row[column],
                               std::min({row[column] + 1, row[column - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

bool is_typo_of(std::string_view word, std::string_view meant) {
  return edit_distance(word, meant) <= std::max<size_t>(2, meant.size() / 3);
}

}  // namespace

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  const auto nearest =
      std::ranges::min_element(known, {}, [&](const auto& name) { return edit_distance(word, name); });
  if (nearest == known.end()) return "remove it";
  if (is_typo_of(word, *nearest)) return fmt::format("did you mean {}?", in_quotes(*nearest));
  return fmt::format("use one of: {}", fmt::join(known, ", "));
}

const std::string& Setting::key() const {
  return node_->key;
}

uint32_t Setting::line() const {
  return node_->line;
}

Error Setting::invalid(std::string_view problem) const {
  const std::string subject = key().empty() ? "the file" : in_quotes(key());
  return Error::invalid(fmt::format("{}:{}: {} {}", node_->file->string(), line(), subject, problem));
}

template <class Value>
const Value& Setting::get(std::string_view wanted) const {
  constexpr std::array names{"a date",   "a boolean", "a whole number", "a decimal number",
                             "a string", "a list",    "a table"};
  if (const auto* value = std::get_if<Value>(&node_->value)) return *value;
  throw invalid(fmt::format("is {}; write {}", names.at(node_->value.index()), wanted));
}

bool Setting::is_string() const {
  return std::holds_alternative<std::string>(node_->value);
}

bool Setting::as_bool() const {
  return get<bool>("true or false");
}

int64_t Setting::as_int(int64_t min, int64_t max) const {
  const auto number = get<int64_t>("a whole number, with no quotes");
  if (number < min || number > max)
    throw invalid(fmt::format("is {}; it must be from {} to {}", number, min, max));
  return number;
}

double Setting::as_number() const {
  if (const auto* whole = std::get_if<int64_t>(&node_->value)) return static_cast<double>(*whole);
  return get<double>("a number, with no quotes");
}

const std::string& Setting::as_string() const {
  return get<std::string>("a string, in quotes");
}

uint64_t Setting::as_bytes() const {
  if (const auto* whole = std::get_if<int64_t>(&node_->value); whole != nullptr && *whole == 0) return 0;
  const auto& text = get<std::string>(R"(a size with its unit, such as "2GiB")");
  try {
    return parse_byte_size(text);
  } catch (const Error& error) {
    throw invalid(error.what());
  }
}

std::filesystem::path Setting::as_path() const {
  if (as_string().empty()) throw invalid("is empty; write a path");
  if (as_string().starts_with('~'))
    throw invalid("starts with ~, which only a shell expands; write the whole path");
  return std::filesystem::absolute(node_->file->parent_path() / as_string()).lexically_normal();
}

std::vector<Setting> Setting::as_list() const {
  return get<Node::List>("a list, in [ ]");
}

Settings Setting::as_table() const {
  get<Node::Table>("a table, in { }");
  return Settings(*this);
}

std::vector<Setting> Settings::entries() const {
  return std::get<Setting::Node::Table>(table_.node_->value);
}

std::optional<Setting> Settings::find(std::string_view key) const {
  if (!std::ranges::contains(asked_, key)) asked_.emplace_back(key);
  for (const Setting& entry : entries()) {
    if (entry.key() == key) return entry;
  }
  return std::nullopt;
}

Setting Settings::at(std::string_view key, std::string_view example) const {
  if (const auto found = find(key)) return *found;
  for (const Setting& entry : entries()) {
    if (!std::ranges::contains(asked_, entry.key()) && is_typo_of(entry.key(), key)) {
      throw entry.invalid(fmt::format("is not a key here; did you mean {}?", in_quotes(key)));
    }
  }
  throw invalid(fmt::format("lacks a key; add {} = {}", key, example));
}

void Settings::refuse_unknown_keys() const {
  for (const Setting& entry : entries()) {
    if (!std::ranges::contains(asked_, entry.key()))
      throw entry.invalid("is not a key here; " + suggest(entry.key(), asked_));
  }
}

}  // namespace reprise

#include "schema/util/number_placeholders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "schema/block_key.hpp"

namespace reprise {
namespace {

template <class Number>
bool is_beyond(std::string_view text) {
  Number number{};
  const auto [stop, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc::result_out_of_range && stop == text.end();
}

/// The length of the string, the number or the one byte that `json` starts with.
size_t token_bytes(std::string_view json) {
  if (!json.starts_with('"'))
    return std::clamp<size_t>(json.find_first_not_of("0123456789+-.eE"), 1, json.size());
  size_t at = 1;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return std::min(at + 1, json.size());
}

}  // namespace

std::string NumberPlaceholders::substitute(std::string_view json) {
  // The prefix is a digest of the text, so the text cannot contain it.
  const BlockKey digest = root_key("placeholders", json);
  prefix_ = fmt::format("1{:020}{:020}", digest.high, digest.low);
  std::string changed;
  while (!json.empty()) {
    const std::string_view token = json.substr(0, token_bytes(json));
    json.remove_prefix(token.size());
    if (is_beyond<uint64_t>(token) || is_beyond<double>(token)) {
      changed += fmt::format("{}{}", prefix_, numbers_.size());
      numbers_.emplace_back(token);
    } else {
      changed += token;
    }
  }
  return changed;
}

std::string NumberPlaceholders::restore(std::string json) const {
  if (numbers_.empty()) return json;
  std::string restored;
  std::string_view rest = json;
  for (size_t at = 0; (at = rest.find(prefix_)) != rest.npos;) {
    size_t index = 0;
    const char* stop = std::from_chars(rest.begin() + at + prefix_.size(), rest.end(), index).ptr;
    restored.append(rest.substr(0, at)).append(numbers_.at(index));
    rest = {stop, rest.end()};
  }
  return restored.append(rest);
}

}  // namespace reprise

#include "apps/hub/names.hpp"

#include <algorithm>
#include <optional>
#include <ranges>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::hub {
namespace {

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// Removes `mark` and what follows it up to `end_mark`, and gives what followed.
std::optional<std::string> cut_part(std::string& text, char mark, char end_mark) {
  const size_t begin = text.find(mark);
  if (begin == std::string::npos) return std::nullopt;
  const size_t end = std::min(text.find(end_mark, begin), text.size());
  std::string part = text.substr(begin + 1, end - begin - 1);
  text.erase(begin, end - begin);
  return part;
}

}  // namespace

bool is_plain_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+";
  return !name.empty() && name.size() <= limits::hub_name_bytes && !name.starts_with('.') &&
         name.find_first_not_of(allowed) == std::string_view::npos;
}

bool is_plain_path(std::string_view path) {
  const auto is_plain = [](auto name) { return is_plain_name(std::string_view(name)); };
  return !path.empty() && std::ranges::all_of(std::views::split(path, '/'), is_plain);
}

bool is_commit(std::string_view text) {
  return is_hex(text, 40);
}

bool is_sha256(std::string_view text) {
  return is_hex(text, 64);
}

ModelId ModelId::parse(std::string_view text) {
  ModelId id{.repository = std::string(text)};
  const std::optional<std::string> tag = cut_part(id.repository, ':', '@');
  id.revision = cut_part(id.repository, '@', ':').value_or("main");
  id.tag = tag.value_or("");
  if (!tag && text.ends_with(".gguf")) {
    throw Error::invalid("there is no file " + in_quotes(text) +
                         "; a GGUF file on the hub is named as in owner/name:Q4_K_M");
  }
  // The cache spells a slash as two hyphens, so the hub allows no name with those.
  if (!is_plain_path(id.repository) || std::ranges::count(id.repository, '/') > 1 ||
      id.repository.contains("--")) {
    throw Error::invalid("there is no folder " + in_quotes(text) +
                         ", and that is not a model id like owner/name");
  }
  if (!is_plain_path(id.revision)) throw Error::invalid(in_quotes(id.revision) + " is not a valid revision");
  if (tag && !is_plain_path(*tag)) throw Error::invalid(in_quotes(*tag) + " is not a tag like Q4_K_M");
  return id;
}

std::string without_slashes(std::string_view text, std::string_view replacement) {
  std::string result;
  for (const char& letter : text) result += letter == '/' ? replacement : std::string_view(&letter, 1);
  return result;
}

}  // namespace reprise::hub

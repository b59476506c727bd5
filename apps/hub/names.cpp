#include "apps/hub/names.hpp"

#include <algorithm>
#include <ranges>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::hub {
namespace {

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_plain_path(std::string_view path) {
  const auto is_plain = [](auto name) { return is_plain_name(std::string_view(name)); };
  return !path.empty() && std::ranges::all_of(std::views::split(path, '/'), is_plain);
}

}  // namespace

bool is_plain_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+";
  return !name.empty() && name.size() <= limits::hub_name_bytes && !name.starts_with('.') &&
         name.find_first_not_of(allowed) == std::string_view::npos;
}

bool is_commit(std::string_view text) {
  return is_hex(text, 40);
}

bool is_sha256(std::string_view text) {
  return is_hex(text, 64);
}

ModelId ModelId::parse(std::string_view text) {
  const size_t at = text.find('@');
  const ModelId id{.repository = std::string(text.substr(0, at)),
                   .revision = std::string(at == std::string_view::npos ? "main" : text.substr(at + 1))};
  // The cache spells a slash as two hyphens, so the hub allows no name with those.
  if (!is_plain_path(id.repository) || std::ranges::count(id.repository, '/') > 1 ||
      id.repository.contains("--")) {
    throw Error::invalid("there is no folder " + in_quotes(text) +
                         ", and that is not a model id like owner/name");
  }
  if (!is_plain_path(id.revision)) throw Error::invalid(in_quotes(id.revision) + " is not a valid revision");
  return id;
}

std::string without_slashes(std::string_view text, std::string_view replacement) {
  std::string result;
  for (const char& letter : text) result += letter == '/' ? replacement : std::string_view(&letter, 1);
  return result;
}

}  // namespace reprise::hub

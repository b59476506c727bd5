#include "actors/tenants/key_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <ranges>

#include "actors/cluster/plain_text.hpp"

namespace reprise {
namespace {

constexpr std::string_view digest_prefix = "sha256:";

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view white_space = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(white_space), text.size()));
  return text.substr(0, text.find_last_not_of(white_space) + 1);
}

std::optional<KeyDigest> parse_digest(std::string_view digits) {
  KeyDigest digest{};
  if (digits.size() != 2 * digest.size()) return std::nullopt;
  for (unsigned char& byte : digest) {
    if (std::from_chars(digits.begin(), digits.begin() + 2, byte, 16).ptr != digits.begin() + 2)
      return std::nullopt;
    digits.remove_prefix(2);
  }
  return digest;
}

}  // namespace

void KeyReader::read(const Settings& table, const std::string& tenant) {
  if (const auto keys = table.find("keys")) {
    for (size_t item = 0; const Setting& key : keys->as_list())
      add(key.as_string(), tenant, key, fmt::format("item {} on line {}", ++item, key.line()));
  }
  if (const auto file = table.find("key_file")) read_key_file(*file, tenant);
}

void KeyReader::read_key_file(const Setting& setting, const std::string& tenant) {
  const std::filesystem::path file = setting.as_path();
  if (!read_file_) return;
  std::string text;
  try {
    text = plain_text(read_file_(file), file);
  } catch (const Error& error) {
    throw setting.invalid(fmt::format("is unusable: {}", error.what()));
  }
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) {
    throw setting.invalid(
        fmt::format("names {}, which is empty; write a key on each line, or only a # comment for no keys",
                    file.string()));
  }
  for (size_t number = 0; const auto line : std::views::split(text, '\n')) {
    ++number;
    const std::string_view key = trimmed(std::string_view(line));
    if (!key.empty() && !key.starts_with('#'))
      add(key, tenant, setting, fmt::format("{}:{}", file.string(), number));
  }
}

void KeyReader::add(std::string_view key, const std::string& tenant, const Setting& setting,
                    const std::string& place) {
  const auto fault = [&](std::string_view what, std::string_view mend) {
    return setting.invalid(fmt::format("has {} ({}); {}", what, place, mend));
  };
  if (!std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; }))
    throw fault("a key that no header can carry", "use printable ASCII, with no spaces");
  const bool is_digest = std::ranges::equal(key.substr(0, digest_prefix.size()), digest_prefix, {},
                                            [](unsigned char letter) { return std::tolower(letter); });
  const std::optional<KeyDigest> digest =
      is_digest ? parse_digest(key.substr(digest_prefix.size())) : digest_of(key);
  if (!digest)
    throw fault("a digest that is not 64 hexadecimal digits",
                R"(make one with: printf %s "$KEY" | sha256sum)");
  // As a digest too, which is what hashing an unset variable gives.
  if (*digest == digest_of("")) throw fault("an empty key", "make one with: openssl rand -hex 24");

  const auto [earlier, is_new] =
      places_.try_emplace(*digest, fmt::format("{} has it already ({})", in_quotes(tenant), place));
  if (!is_new) throw fault("a duplicate key", earlier->second + ", so remove one of the two");
  ring_.add(*digest, tenant);
}

}  // namespace reprise

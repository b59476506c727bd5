#include "actors/tenants/key_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "actors/cluster/config/plain_text.hpp"
#include "schema/util/strings.hpp"

namespace reprise {
namespace {

constexpr std::string_view digest_prefix = "sha256:";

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

void KeyReader::record_problem(const Error& error) {
  if (problem_.empty()) problem_ = error.what();
}

void KeyReader::read_key_file(const Setting& setting, const std::string& tenant) {
  const std::filesystem::path file = setting.as_path();
  if (!read_file_) return;
  std::vector<TextLine> lines;
  try {
    const std::string bytes = read_file_(file);
    lines = significant_lines(bytes, file);
    if (lines.empty() && !bytes.contains('#')) {
      record_problem(setting.invalid(
          fmt::format("names {}, which is empty; write a key on each line, or only a # comment for no keys",
                      file.string())));
    }
  } catch (const Error& error) {
    record_problem(setting.invalid(fmt::format("is unusable: {}", error.what())));
  }
  for (const auto& [number, key] : lines) {
    try {
      add(key, tenant, setting, fmt::format("{}:{}", file.string(), number));
    } catch (const Error& error) {
      record_problem(error);
    }
  }
}

void KeyReader::add(std::string_view key, const std::string& tenant, const Setting& setting,
                    const std::string& place) {
  const auto key_error = [&](std::string_view what, std::string_view fix) {
    return setting.invalid(fmt::format("has {} ({}); {}", what, place, fix));
  };
  const std::expected<KeyDigest, KeyError> digest = parse_key(key);
  if (!digest) throw key_error(digest.error().what, digest.error().fix);
  const auto [earlier, is_new] =
      places_.try_emplace(*digest, fmt::format("{} has it already ({})", in_quotes(tenant), place));
  if (!is_new) throw key_error("a duplicate key", earlier->second + ", so remove one of the two");
  ring_.add(*digest, tenant);
}

std::expected<KeyDigest, KeyError> parse_key(std::string_view key) {
  if (!std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; }))
    return std::unexpected(KeyError{"a key that no header can carry", "use printable ASCII, with no spaces"});
  const bool is_digest = lower_case(key.substr(0, digest_prefix.size())) == digest_prefix;
  const std::optional<KeyDigest> digest =
      is_digest ? parse_digest(key.substr(digest_prefix.size())) : digest_of(key);
  if (!digest) {
    return std::unexpected(KeyError{"a digest that is not 64 hexadecimal digits",
                                    R"(make one with: printf %s "$KEY" | sha256sum)"});
  }
  // This also catches the digest of the empty string, which is what hashing an unset variable gives.
  if (*digest == digest_of(""))
    return std::unexpected(KeyError{"an empty key", "make one with: openssl rand -hex 24"});
  return *digest;
}

std::vector<std::string> candidate_strings(std::string_view text) {
  std::vector<std::string> words;
  for (const TextLine& line : significant_lines(text)) {
    words.push_back(line.text);
    // The strings before any comment.
    for (size_t open = line.text.find_first_of("\"'#");
         open != std::string::npos && line.text[open] != '#';) {
      const size_t close = std::min(line.text.find(line.text[open], open + 1), line.text.size());
      if (close > open + 1) words.push_back(line.text.substr(open + 1, close - open - 1));
      open = line.text.find_first_of("\"'#", close + 1);
    }
  }
  return words;
}

}  // namespace reprise

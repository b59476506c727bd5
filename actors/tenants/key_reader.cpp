#include "actors/tenants/key_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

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

void KeyReader::note(const Error& mistake) {
  if (problem_.empty()) problem_ = mistake.what();
}

void KeyReader::read_key_file(const Setting& setting, const std::string& tenant) {
  const std::filesystem::path file = setting.as_path();
  if (!read_file_) return;
  std::vector<TextLine> lines;
  try {
    const std::string bytes = read_file_(file);
    lines = significant_lines(bytes, file);
    if (lines.empty() && !bytes.contains('#')) {
      note(setting.invalid(
          fmt::format("names {}, which is empty; write a key on each line, or only a # comment for no keys",
                      file.string())));
    }
  } catch (const Error& error) {
    note(setting.invalid(fmt::format("is unusable: {}", error.what())));
  }
  for (const auto& [number, key] : lines) {
    try {
      add(key, tenant, setting, fmt::format("{}:{}", file.string(), number));
    } catch (const Error& mistake) {
      note(mistake);
    }
  }
}

void KeyReader::add(std::string_view key, const std::string& tenant, const Setting& setting,
                    const std::string& place) {
  const auto fault = [&](std::string_view what, std::string_view mend) {
    return setting.invalid(fmt::format("has {} ({}); {}", what, place, mend));
  };
  const std::expected<KeyDigest, KeyFault> digest = read_key(key);
  if (!digest) throw fault(digest.error().what, digest.error().mend);
  const auto [earlier, is_new] =
      places_.try_emplace(*digest, fmt::format("{} has it already ({})", in_quotes(tenant), place));
  if (!is_new) throw fault("a duplicate key", earlier->second + ", so remove one of the two");
  ring_.add(*digest, tenant);
}

std::expected<KeyDigest, KeyFault> read_key(std::string_view key) {
  if (!std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter <= '~'; }))
    return std::unexpected(KeyFault{"a key that no header can carry", "use printable ASCII, with no spaces"});
  const bool is_digest = lower_case(key.substr(0, digest_prefix.size())) == digest_prefix;
  const std::optional<KeyDigest> digest =
      is_digest ? parse_digest(key.substr(digest_prefix.size())) : digest_of(key);
  if (!digest) {
    return std::unexpected(KeyFault{"a digest that is not 64 hexadecimal digits",
                                    R"(make one with: printf %s "$KEY" | sha256sum)"});
  }
  // As a digest too, which is what hashing an unset variable gives.
  if (*digest == digest_of(""))
    return std::unexpected(KeyFault{"an empty key", "make one with: openssl rand -hex 24"});
  return *digest;
}

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words;
  try {
    for (const TextLine& line : significant_lines(text, {})) {
      words.push_back(line.text);
      // The strings before any comment.
      for (size_t open = line.text.find_first_of("\"'#");
           open != std::string::npos && line.text[open] != '#';) {
        const size_t close = std::min(line.text.find(line.text[open], open + 1), line.text.size());
        if (close > open + 1) words.push_back(line.text.substr(open + 1, close - open - 1));
        open = line.text.find_first_of("\"'#", close + 1);
      }
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what is not text names nothing
  }
  return words;
}

}  // namespace reprise

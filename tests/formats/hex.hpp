#pragma once

#include <cctype>
#include <filesystem>
#include <ranges>
#include <string>
#include <utility>

#include "schema/util/file.hpp"

namespace reprise {

/// The bytes of a file that spells them as pairs of hex digits. `#` begins a comment.
inline std::string read_hex_file(const std::filesystem::path& file) {
  std::string bytes;
  std::string digits;
  const std::string text = read_file(file);
  for (const auto line : std::views::split(text, '\n')) {
    for (const char digit : line | std::views::take_while([](char next) { return next != '#'; })) {
      if (std::isxdigit(digit) != 0) digits += digit;
      if (digits.size() == 2) bytes += static_cast<char>(std::stoi(std::exchange(digits, {}), nullptr, 16));
    }
  }
  return bytes;
}

}  // namespace reprise

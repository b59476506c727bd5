#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

/// UTF-8 helpers. Except for `valid_utf8_bytes`, they need valid, non-empty text.
namespace reprise::tokenizing {

inline bool starts_character(char byte) {
  return (static_cast<uint8_t>(byte) & 0xC0) != 0x80;
}

inline std::string_view first_character(std::string_view text) {
  return text.substr(0, std::max(1, std::countl_one(static_cast<uint8_t>(text.front()))));
}

inline std::string_view last_character(std::string_view text) {
  size_t begin = text.size() - 1;
  while (!starts_character(text[begin])) --begin;
  return text.substr(begin);
}

char32_t first_code_point(std::string_view text);
void append_code_point(std::string& text, char32_t code_point);

/// Unicode's White_Space property.
bool is_whitespace(std::string_view character);

/// The length of the longest valid prefix of `text`.
size_t valid_utf8_bytes(std::string_view text);

/// `text` with each `from`, which is not empty, changed to `to`.
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace reprise::tokenizing

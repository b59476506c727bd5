#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "actors/text/tokenizer/utf8.hpp"

namespace reprise::grammar {

/// A URI's fragment without its escapes.
inline std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    uint8_t byte = text[at];
    if (byte == '%' && std::from_chars(digits.begin(), digits.end(), byte, 16).ec == std::errc()) at += 2;
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

/// The key that one step of a JSON pointer names.
inline std::string key_of_step(std::string_view step) {
  return tokenizing::replace_all(tokenizing::replace_all(step, "~1", "/"), "~0", "~");
}

}  // namespace reprise::grammar

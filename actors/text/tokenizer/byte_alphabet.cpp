#include "actors/text/tokenizer/byte_alphabet.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "actors/text/tokenizer/utf8.hpp"

namespace reprise::tokenizing {
namespace {

/// By code point. The visible characters of Latin-1 stand for themselves; the 68 other bytes follow from
/// U+0100.
constexpr auto alphabet_bytes = [] {
  std::array<std::optional<char>, 256 + 68> bytes{};
  size_t next_stand_in = 256;
  for (size_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    bytes[visible ? byte : next_stand_in++] = static_cast<char>(byte);
  }
  return bytes;
}();

}  // namespace

std::optional<std::string> from_byte_alphabet(std::string_view spelling) {
  std::string bytes;
  for (; !spelling.empty(); spelling.remove_prefix(first_character(spelling).size())) {
    const char32_t code_point = first_code_point(spelling);
    if (code_point >= alphabet_bytes.size() || !alphabet_bytes[code_point]) return std::nullopt;
    bytes += *alphabet_bytes[code_point];
  }
  return bytes;
}

std::optional<char> from_byte_token(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return std::nullopt;
  return static_cast<char>(byte);
}

std::string to_byte_token(char byte) {
  return fmt::format("<0x{:02X}>", static_cast<uint8_t>(byte));
}

}  // namespace reprise::tokenizing

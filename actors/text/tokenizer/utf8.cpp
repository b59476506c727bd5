#include "actors/text/tokenizer/utf8.hpp"

#include <utf8proc.h>

#include <array>

namespace reprise::tokenizing {
namespace {

/// The length of the first character, or a negative number if it is not valid.
utf8proc_ssize_t read_character(std::string_view text, utf8proc_int32_t& code_point) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          &code_point);
}

}  // namespace

char32_t first_code_point(std::string_view text) {
  utf8proc_int32_t code_point = static_cast<uint8_t>(text.front());
  if (code_point >= 0x80) read_character(text, code_point);
  return static_cast<char32_t>(code_point);
}

void append_code_point(std::string& text, char32_t code_point) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), length);
}

bool is_whitespace(std::string_view character) {
  const char32_t code_point = first_code_point(character);
  if ((code_point >= '\t' && code_point <= '\r') || code_point == 0x85) return true;
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code_point));
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
         category == UTF8PROC_CATEGORY_ZP;
}

size_t valid_utf8_bytes(std::string_view text) {
  size_t offset = 0;
  while (offset < text.size()) {
    utf8proc_int32_t code_point = static_cast<uint8_t>(text[offset]);
    const auto length = code_point < 0x80 ? 1 : read_character(text.substr(offset), code_point);
    if (length < 0) break;
    offset += length;
  }
  return offset;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t found = text.find(from); found != std::string_view::npos; found = text.find(from)) {
    result.append(text.substr(0, found)).append(to);
    text.remove_prefix(found + from.size());
  }
  result.append(text);
  return result;
}

}  // namespace reprise::tokenizing

#include "actors/text/jinja/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

namespace reprise::jinja {

namespace {

constexpr char32_t replacement_character = 0xFFFD;

bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_case_ignorable(char32_t code) {
  constexpr std::array categories{UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME, UTF8PROC_CATEGORY_CF,
                                  UTF8PROC_CATEGORY_LM, UTF8PROC_CATEGORY_SK};
  return std::ranges::contains(categories, category_of(code)) ||
         std::u32string_view(U"'.:^`\u00B7\u2018\u2019").contains(code);
}

/// Whether the nearest character that matters to case, at the start or the end of `text`, is cased.
bool starts_cased(std::string_view text) {
  while (!text.empty() && is_case_ignorable(first_character(text).code))
    text.remove_prefix(first_character(text).size);
  return !text.empty() && is_cased(first_character(text).code);
}

bool ends_cased(std::string_view text) {
  while (!text.empty() && is_case_ignorable(last_character(text).code))
    text.remove_suffix(last_character(text).size);
  return !text.empty() && is_cased(last_character(text).code);
}

std::string to_lower(std::string_view text, size_t offset) {
  const auto [code, size] = first_character(text.substr(offset));
  if (code == U'İ') return "i\u0307";
  if (code == U'Σ' && ends_cased(text.substr(0, offset)) && !starts_cased(text.substr(offset + size)))
    return "ς";
  return to_utf8(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
}

/// utf8proc maps case one to one. The letters that expand, such as ß, are those whose case folding does.
std::string to_upper_or_title(char32_t code, Case wanted) {
  const auto raise = wanted == Case::upper ? utf8proc_toupper : utf8proc_totitle;
  const auto letter = static_cast<utf8proc_int32_t>(code);
  std::array<utf8proc_int32_t, 4> folded{};
  const auto count =
      utf8proc_decompose_char(letter, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  if (count < 2 || category_of(code) == UTF8PROC_CATEGORY_LU) return to_utf8(raise(letter));
  if (wanted == Case::title && category_of(raise(letter)) == UTF8PROC_CATEGORY_LT)
    return to_utf8(raise(letter));

  std::string expanded;
  bool raising = true;
  for (const utf8proc_int32_t part : std::span(folded).first(static_cast<size_t>(count))) {
    expanded += to_utf8(raising ? raise(part) : part);
    if (wanted == Case::title && is_cased(part)) raising = false;
  }
  return expanded;
}

}  // namespace

Character first_character(std::string_view text) {
  if (const auto byte = static_cast<unsigned char>(text.front()); byte < 0x80) return {byte, 1};
  utf8proc_int32_t code = 0;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (size < 0) return {replacement_character, 1};
  return {static_cast<char32_t>(code), static_cast<size_t>(size)};
}

Character last_character(std::string_view text) {
  constexpr size_t longest = 4;
  size_t size = 1;
  while (size < std::min(text.size(), longest) && is_continuation(text[text.size() - size])) ++size;
  return {first_character(text.substr(text.size() - size)).code, size};
}

size_t count_characters(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

bool is_valid_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto [code, size] = first_character(bytes);
    if (code == replacement_character && size == 1) return false;
    bytes.remove_prefix(size);
  }
  return true;
}

std::string to_utf8(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool is_space(char32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= 0x1F);
  return is_line_break(code) || category_of(code) == UTF8PROC_CATEGORY_ZS;
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool is_printable(char32_t code) {
  if (code < 0x80) return code >= ' ' && code <= '~';
  // The separators and the controls come last among utf8proc's categories.
  const auto category = category_of(code);
  return category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS;
}

bool is_cased(char32_t code) {
  const auto category = category_of(code);
  return category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LU ||
         category == UTF8PROC_CATEGORY_LT;
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_space(first_character(text).code))
    text.remove_prefix(first_character(text).size);
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_space(last_character(text).code)) text.remove_suffix(last_character(text).size);
  return text;
}

std::string in_case(std::string_view text, size_t offset, Case wanted) {
  return wanted == Case::lower ? to_lower(text, offset)
                               : to_upper_or_title(first_character(text.substr(offset)).code, wanted);
}

}  // namespace reprise::jinja

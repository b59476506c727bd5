#include "actors/text/tokenizer/nfc.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "actors/text/tokenizer/utf8.hpp"
#include "schema/error.hpp"

namespace reprise::tokenizing {
namespace {

using CodePoints = std::vector<utf8proc_int32_t>;

CodePoints decompose(std::string_view text) {
  CodePoints decomposed;
  for (; !text.empty(); text.remove_prefix(first_character(text).size())) {
    std::array<utf8proc_int32_t, 8> parts{};
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(first_code_point(text)),
                                               parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    ensure(count > 0 && count <= std::ssize(parts), "a character has a short canonical decomposition");
    decomposed.insert(decomposed.end(), parts.begin(), parts.begin() + count);
  }
  return decomposed;
}

/// utf8proc would do this with a bubble sort, which takes minutes on a megabyte of accents.
void order_marks(CodePoints& text) {
  const auto combining_class = [](utf8proc_int32_t code_point) {
    return utf8proc_get_property(code_point)->combining_class;
  };
  for (auto run = text.begin(); run != text.end();) {
    run = std::ranges::find_if(run, text.end(), combining_class);
    const auto run_end = std::ranges::find_if_not(run, text.end(), combining_class);
    if (run_end - run > 1) std::ranges::stable_sort(run, run_end, {}, combining_class);
    run = run_end;
  }
}

}  // namespace

bool is_nfc_boundary(std::string_view character) {
  constexpr auto ranges = std::to_array<std::pair<char32_t, char32_t>>({
      {0x0000, 0x02FF},  // Latin
      {0x0390, 0x0482},  // Greek and Cyrillic
      {0x05D0, 0x05EA},  // Hebrew
      {0x0620, 0x064A},  // Arabic
      {0x2010, 0x2027},  // dashes and quotation marks
      {0x3000, 0x3029},  // CJK punctuation
      {0x3041, 0x3096},  // hiragana
      {0x30A0, 0x30FF},  // katakana
      {0x4E00, 0x9FFF},  // ideographs
      {0xAC00, 0xD7A3},  // Hangul syllables
      {0xFF01, 0xFF60},  // full-width forms
  });
  const char32_t code_point = first_code_point(character);
  return std::ranges::any_of(
      ranges, [&](const auto& range) { return code_point >= range.first && code_point <= range.second; });
}

std::string to_nfc(std::string_view text) {
  CodePoints code_points = decompose(text);
  order_marks(code_points);
  const auto compose = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  code_points.resize(utf8proc_normalize_utf32(code_points.data(), std::ssize(code_points), compose));

  std::string composed;
  for (const utf8proc_int32_t code_point : code_points) append_code_point(composed, code_point);
  return composed;
}

}  // namespace reprise::tokenizing

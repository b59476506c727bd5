#include "actors/text/grammar/syntax/scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "actors/text/grammar/characters/character_set.hpp"
#include "actors/text/tokenizer/utf8.hpp"
#include "schema/limits.hpp"

namespace reprise::grammar {
namespace {

bool is_letter_or_digit(char byte) {
  return (byte >= '0' && byte <= '9') || (byte >= 'A' && byte <= 'Z') || (byte >= 'a' && byte <= 'z');
}

}  // namespace

size_t Scanner::line() {
  line_ += std::ranges::count(uncounted_.substr(0, uncounted_.size() - rest_.size()), '\n');
  uncounted_ = rest_;
  return line_;
}

bool Scanner::take(std::string_view text) {
  if (!next_is(text)) return false;
  rest_.remove_prefix(text.size());
  return true;
}

void Scanner::expect(std::string_view text) {
  if (!take(text)) throw error(fmt::format("expected '{}'", text));
}

std::string_view Scanner::take_bytes(size_t count) {
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  return taken;
}

std::string_view Scanner::take_while_in(std::string_view characters) {
  return take_bytes(rest_.find_first_not_of(characters));
}

std::string_view Scanner::take_until_in(std::string_view characters) {
  return take_bytes(rest_.find_first_of(characters));
}

std::string_view Scanner::take_name(std::string_view others) {
  const auto is_in_name = [&](char byte) { return is_letter_or_digit(byte) || others.contains(byte); };
  return take_bytes(std::ranges::find_if_not(rest_, is_in_name) - rest_.begin());
}

char32_t Scanner::take_character() {
  if (at_end()) throw error("expected a character");
  return tokenizing::first_code_point(take_bytes(tokenizing::first_character(rest_).size()));
}

char32_t Scanner::take_escapable_character() {
  return take("\\") ? take_escape() : take_character();
}

char32_t Scanner::take_escape() {
  constexpr std::string_view letters = "abefnrtv";
  constexpr std::string_view controls = "\a\b\x1B\f\n\r\t\v";
  if (next_is_in(letters)) return controls[letters.find(take_bytes(1))];
  if (take("x{") || take("u{")) {
    const char32_t character = take_hex(rest_.find('}'));
    expect("}");
    return character;
  }
  if (take("x")) return take_hex(2);
  if (take("u")) return take_utf16();
  if (take("U")) return take_hex(8);
  if (take("c")) return take_character() % 32;
  if (take("0")) {
    if (next_is_in("01234567")) throw error("an octal escape is not supported");
    return 0;
  }
  if (!at_end() && is_letter_or_digit(rest_[0])) throw error("this escape is not supported");
  return take_character();
}

char32_t Scanner::take_hex(size_t digits) {
  const std::string_view text = rest_.substr(0, digits);
  uint32_t value = 0;
  const auto [stop, failure] = std::from_chars(text.begin(), text.end(), value, 16);
  if (failure != std::errc() || std::cmp_not_equal(stop - text.begin(), digits) ||
      value > CharacterSet::last_code_point)
    throw error("expected a code point in hexadecimal");
  take_bytes(digits);
  return value;
}

char32_t Scanner::take_utf16() {
  const char32_t unit = take_hex(4);
  Scanner ahead = *this;
  if (unit < 0xD800 || unit > 0xDBFF || !ahead.take("\\u")) return unit;
  const char32_t low = ahead.take_hex(4);
  if (low < 0xDC00 || low > 0xDFFF) return unit;
  *this = ahead;
  return 0x10000 + ((unit - 0xD800) << 10U) + (low - 0xDC00);
}

std::optional<uint32_t> Scanner::take_count() {
  uint32_t count = 0;
  const auto [stop, failure] = std::from_chars(rest_.begin(), rest_.end(), count);
  if (failure == std::errc::result_out_of_range) throw error("the count is too large");
  if (failure != std::errc()) return std::nullopt;
  take_bytes(stop - rest_.begin());
  return count;
}

std::optional<CountRange> Scanner::take_repetition() {
  if (take("*")) return CountRange{};
  if (take("+")) return CountRange{.min = 1};
  if (take("?")) return CountRange{.max = 1};
  Scanner ahead = *this;
  const auto take_padded_count = [&] {
    ahead.take_while_in(" ");
    const std::optional<uint32_t> count = ahead.take_count();
    ahead.take_while_in(" ");
    return count;
  };
  if (!ahead.take("{")) return std::nullopt;
  const std::optional<uint32_t> min = take_padded_count();
  const std::optional<uint32_t> max = ahead.take(",") ? take_padded_count() : min;
  if ((!min && !max) || !ahead.take("}")) return std::nullopt;
  *this = ahead;
  return CountRange{min.value_or(0), max};
}

Error Scanner::error(std::string_view problem) const {
  const std::string_view next = rest_.substr(0, rest_.find('\n'));
  if (next.empty())
    return Error::invalid(fmt::format("{} at the end{}", problem, at_end() ? "" : " of the line"));
  return Error::invalid(fmt::format("{} at {}", problem, in_quotes(next)));
}

NestingLevel::NestingLevel(size_t& depth) : depth_(depth) {
  if (++depth_ > limits::pattern_depth)
    throw Error::invalid(fmt::format("its groups are over {} deep", limits::pattern_depth));
}

}  // namespace reprise::grammar

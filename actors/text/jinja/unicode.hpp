#pragma once

#include <string>
#include <string_view>

/// Code points, by Python's rules. Text is valid UTF-8 unless a function says otherwise.
namespace reprise::jinja {

struct Character {
  char32_t code = 0;
  /// In bytes.
  size_t size = 0;
};

/// `text` is not empty. A byte that starts no character is read as one U+FFFD.
Character first_character(std::string_view text);
Character last_character(std::string_view text);
size_t count_characters(std::string_view text);
bool is_valid_utf8(std::string_view bytes);
std::string to_utf8(char32_t code);

bool is_space(char32_t code);
bool is_line_break(char32_t code);
bool is_printable(char32_t code);
bool is_cased(char32_t code);

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

enum class Case { lower, upper, title };

/// The character at `offset` in another case. It may become several, and a sigma depends on its neighbours.
std::string in_case(std::string_view text, size_t offset, Case wanted);

}  // namespace reprise::jinja

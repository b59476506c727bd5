#pragma once

#include <optional>
#include <string_view>

#include "actors/text/grammar/grammar_builder.hpp"
#include "schema/error.hpp"

namespace reprise::grammar {

/// Reads a definition, in valid UTF-8, from left to right. It knows the pieces that the syntaxes share.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text), uncounted_(text) {}

  bool at_end() const { return rest_.empty(); }
  bool next_is(std::string_view text) const { return rest_.starts_with(text); }
  bool next_is_in(std::string_view characters) const { return !at_end() && characters.contains(rest_[0]); }
  std::string_view rest() const { return rest_; }
  /// The line that it has reached, from 1.
  size_t line();

  bool take(std::string_view text);
  void expect(std::string_view text);
  std::string_view take_bytes(size_t count);
  std::string_view take_while_in(std::string_view characters);
  std::string_view take_until_in(std::string_view characters);
  /// Letters, digits and `others`.
  std::string_view take_name(std::string_view others);
  char32_t take_character();
  /// A character, or an escape for one, such as `\n`, `\x41` or `\]`.
  char32_t take_escapable_character();
  std::optional<uint32_t> take_count();
  /// `*`, `+`, `?`, `{n}`, `{n,}`, `{,m}` or `{n,m}`. It takes nothing of a brace that starts none of them.
  std::optional<CountRange> take_repetition();

  /// An error that quotes what comes next.
  Error error(std::string_view problem) const;

 private:
  char32_t take_escape();
  char32_t take_hex(size_t digits);
  char32_t take_utf16();

  std::string_view rest_;
  /// What was left when the lines were last counted.
  std::string_view uncounted_;
  size_t line_ = 1;
};

/// Counts a level of nesting for as long as it lives, and so bounds a parser's recursion.
class NestingLevel {
 public:
  explicit NestingLevel(size_t& depth);
  NestingLevel(const NestingLevel&) = delete;
  NestingLevel& operator=(const NestingLevel&) = delete;
  ~NestingLevel() { --depth_; }

 private:
  size_t& depth_;
};

}  // namespace reprise::grammar

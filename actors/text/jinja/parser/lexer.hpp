#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/error.hpp"

namespace reprise::jinja {

/// A lexical token of a template.
struct Lexeme {
  enum class Kind {
    data,
    open_print,
    close_print,
    open_tag,
    close_tag,
    name,
    string,
    integer,
    real,
    symbol,
    end
  };

  Kind kind = Kind::end;
  /// A string's escapes are decoded, and data is without the white space that its neighbours remove.
  std::string text;
  size_t line = 0;
};

/// Splits a template as Jinja does with `trim_blocks` and `lstrip_blocks`. The last lexeme is `end`.
std::vector<Lexeme> lex(std::string_view source);

/// The same error, with `line <number>: ` before its message.
Error at_line(size_t line, const Error& error);

}  // namespace reprise::jinja

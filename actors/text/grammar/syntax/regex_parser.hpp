#pragma once

#include "actors/text/grammar/syntax/expressions.hpp"

namespace reprise::grammar {

enum class RegexUse : uint8_t {
  /// JSON Schema's `pattern`, in ECMAScript's syntax. A validator follows, so an assertion that no graph can
  /// make is left out, and the expression then matches more than the pattern.
  schema_pattern,
  /// A whole text, in the syntax of Python and Rust.
  whole_text,
  /// The same, as a part of a grammar, where an anchor means nothing.
  terminal,
};

/// `flags` are letters, as in `(?i)`. Throws an `Error` that names what is wrong or unsupported.
ExpressionId parse_regex(std::string_view regex, RegexUse use, Expressions& expressions,
                         std::string_view flags = {});

}  // namespace reprise::grammar

#pragma once

#include "actors/text/grammar/syntax/expressions.hpp"
#include "actors/text/grammar/syntax/scanner.hpp"

namespace reprise::grammar {

/// Reads a Lark grammar, and returns its rule `start` or else its first. There is no lexer: a text matches if
/// any way to split it into terminals does. After an `Error`, the scanner is on the line at fault.
ExpressionId parse_lark(Scanner& scanner, Expressions& expressions);

}  // namespace reprise::grammar

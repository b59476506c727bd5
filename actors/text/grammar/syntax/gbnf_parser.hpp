#pragma once

#include "actors/text/grammar/syntax/expressions.hpp"
#include "actors/text/grammar/syntax/scanner.hpp"

namespace reprise::grammar {

/// Reads llama.cpp's GBNF or XGrammar's EBNF, and returns the rule `root`. After an `Error`, the scanner is
/// on the line at fault.
ExpressionId parse_gbnf(Scanner& scanner, Expressions& expressions);

}  // namespace reprise::grammar

#pragma once

#include "actors/text/grammar/characters/character_set.hpp"
#include "actors/text/grammar/syntax/scanner.hpp"

namespace reprise::grammar {

/// Takes `\d`, `\w`, `\s`, `\p{...}` or an opposite of those, if one comes next.
std::optional<CharacterSet> take_class_escape(Scanner& scanner, TextBudget& budget);

struct ClassSyntax {
  bool ignores_case = false;
  /// Whether `[]` is a whole class, as in ECMAScript. In Python and Rust, that `]` is a member.
  bool may_be_empty = true;
};

/// Takes what follows the `[` of a class.
CharacterSet take_class(Scanner& scanner, ClassSyntax syntax, TextBudget& budget);

}  // namespace reprise::grammar

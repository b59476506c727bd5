#pragma once

#include "actors/text/grammar/characters/character_set.hpp"

namespace reprise::grammar {

/// The characters of `\p{name}`, if that is a general category such as `L` or `Lu`.
std::optional<CharacterSet> general_category(std::string_view name);

/// `set`, and the other case of each of its letters.
CharacterSet in_either_case(const CharacterSet& set);

}  // namespace reprise::grammar

#pragma once

#include <string_view>

#include "actors/text/grammar/string_rules.hpp"

namespace reprise::grammar {

/// A rule for the strings of `length` in which a JSON Schema's pattern, in valid UTF-8, finds a match. It may
/// match more, so a validator must follow: it leaves out lookaround and word boundaries, and lengths that
/// would take many nodes. It gives nothing, and spends no node, for a pattern that is wrong, unsupported or
/// too large.
std::optional<NodeId> string_matching(std::string_view pattern, CountRange length, StringRules& strings);

/// A pattern that matches only valid values of `format`, though not every rare one. It is empty for a format
/// that is only an annotation.
std::string_view pattern_of_format(std::string_view format);

}  // namespace reprise::grammar

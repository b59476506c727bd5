#pragma once

#include <string_view>

#include "actors/text/grammar/string_rules.hpp"

namespace reprise::grammar {

/// A rule for JSON strings in which the regular expression finds a match. Where regex dialects disagree, as
/// on whether `\w` matches non-ASCII letters, it allows only what all of them accept. Throws an `Error` that
/// names any unsupported construct.
NodeId string_matching(std::string_view pattern, GrammarBuilder& builder, StringRules& strings);

/// The pattern for a value of `format`; empty for a format that is only an annotation.
std::string_view pattern_of_format(std::string_view format);

}  // namespace reprise::grammar

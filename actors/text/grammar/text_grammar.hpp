#pragma once

#include "actors/text/grammar/string_rules.hpp"
#include "schema/call.hpp"

namespace reprise::grammar {

/// A rule for the strings whose content is one of a grammar's texts. Throws an `Error` that names the cause,
/// and the line if there is one, for a definition that is wrong, unsupported or too large.
NodeId string_in(const TextGrammar& grammar, StringRules& strings);

}  // namespace reprise::grammar

#pragma once

#include <set>
#include <string>
#include <string_view>

#include "actors/text/grammar/notation.hpp"
#include "schema/util/json.hpp"

namespace reprise::grammar {

std::string quoted(std::string_view text, const Quoting& quoting);

/// `value` as a template writes it in `notation`.
std::string spelling_of(const Json& value, const Notation& notation);
/// That spelling, and those with the escapes and the literals that other printers use.
std::set<std::string> all_spellings_of(const Json& value, const Notation& notation);

/// JSON's word for Python's `True`, `False` or `None`. Any other word is returned as it is.
std::string_view json_literal(std::string_view word);
/// The reverse.
std::string_view python_literal(std::string_view word);

}  // namespace reprise::grammar

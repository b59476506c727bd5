#pragma once

#include "actors/text/jinja/builtins/builtins.hpp"

namespace reprise::jinja {

/// `pattern % arguments`, with `%s`, `%r`, `%d` and `%%`.
Text format_percent(Arena& arena, Text pattern, const Value& arguments);
/// `pattern.format(...)`, with `{}`, `{0}`, `{name}` and doubled braces.
Text format_braces(Arena& arena, Text pattern, const Arguments& arguments);

}  // namespace reprise::jinja

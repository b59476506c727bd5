#pragma once

#include <memory>

#include "actors/text/jinja/parser/syntax.hpp"

namespace reprise::jinja {

/// Throws an `Error` with the line of the first syntax error or unsupported construct.
std::unique_ptr<const Program> parse(std::string_view source);

}  // namespace reprise::jinja

#pragma once

#include <memory>

#include "actors/text/jinja/parser/syntax.hpp"

namespace reprise::jinja {

/// Throws an `Error` that gives the line of the first fault, or of the first construct that is not supported.
std::unique_ptr<const Program> parse(std::string_view source);

}  // namespace reprise::jinja

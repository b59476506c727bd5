#pragma once

#include <string>
#include <string_view>

#include "schema/util/json.hpp"

namespace reprise::workload {

/// Parses a file, or its one line of this number. A syntax error reads `<name>:<line>: expected ...`, which
/// the parser alone cannot tell.
JsonDocument parse_json(std::string_view text, const std::string& name, std::optional<size_t> line = {});

}  // namespace reprise::workload

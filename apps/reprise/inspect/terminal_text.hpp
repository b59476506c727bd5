#pragma once

#include <string>
#include <string_view>

#include "schema/util/json.hpp"

/// Formats a gateway's replies safely for a terminal.
namespace reprise {

/// Names come from users and other nodes, and must not reach the terminal as control codes.
std::string escaped(std::string_view text);
/// The same for a member of an object. Empty if it is absent.
std::string escaped_at(const Json& object, std::string_view key);

/// `device 1536, disk 64`, of the members that are not 0.
std::string format_counts(const Json& object);

/// Prints on one line.
void print_json(const Json& value);

}  // namespace reprise

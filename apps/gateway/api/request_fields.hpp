#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/call.hpp"
#include "schema/util/json.hpp"

namespace reprise {

// A member that is absent or null reads as empty, or false. One of another type is an error.

std::string_view view_at(const Json& object, std::string_view key);
std::string text_at(const Json& object, std::string_view key);
bool flag_at(const Json& object, std::string_view key);
std::vector<Json> items_at(const Json& object, std::string_view key);

/// `user`, or else `safety_identifier`.
std::string read_user(const Json& body);
/// `developer` is read as `system`.
Role read_role(const Json& role);
/// A call's arguments, from JSON text or an object.
std::string read_arguments(const std::optional<Json>& arguments);
/// One string or several, but for the empty ones.
std::vector<std::string> read_stops(const std::optional<Json>& stops);
/// `auto`, `none` or `required`.
ToolChoice::Mode read_tool_mode(const Json& mode);
/// The schema that a format of the type `text`, `json_object` or `json_schema` demands of a reply, or empty.
std::string read_response_schema(const Json& format);
/// We read the first of two members with one name, and an engine would read the last.
void refuse_repeated_members(const Json& body);

/// A field that would change the answer, so that ignoring it would give a wrong one.
struct Unsupported {
  std::string_view key;
  /// The value that changes nothing, as JSON.
  std::string_view harmless;
};

void refuse_unsupported(const Json& body, std::initializer_list<Unsupported> fields);

/// Throws an `Error`, with the code at which agents compact, if a chat has more of `what` than it may have of
/// messages. Each takes far more memory than its few bytes of the body.
void check_count(size_t count, std::string_view what);

}  // namespace reprise

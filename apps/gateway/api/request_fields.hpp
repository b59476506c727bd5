#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/call.hpp"
#include "schema/util/json.hpp"

namespace reprise {

inline constexpr std::string_view any_object_schema = R"({"type":"object"})";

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
/// Reads one string or an array of them, and skips empty ones.
std::vector<std::string> read_stops(const std::optional<Json>& stops);
/// `auto`, `none` or `required`.
ToolChoice::Mode read_tool_mode(const Json& mode);
/// The schema that a format of the type `text`, `json_object` or `json_schema` demands of a reply, or empty.
std::string read_response_schema(const Json& format);
/// Throws an `Error` for a duplicate key, since we would read the first value and an engine the last.
void refuse_repeated_members(const Json& body);

/// A request field that is not implemented and could change the answer.
struct Unsupported {
  std::string_view key;
  /// The value that changes nothing, as JSON.
  std::string_view neutral_value;
};

void refuse_unsupported(const Json& body, std::initializer_list<Unsupported> fields);

/// Throws an `Error`, with the code that makes agents compact, if `count` exceeds `limits::chat_messages`.
/// Each message, part or tool takes far more memory than its few bytes in the body.
void check_count(size_t count, std::string_view what);

}  // namespace reprise

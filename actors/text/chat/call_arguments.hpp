#pragma once

#include <string>
#include <string_view>

#include "schema/error.hpp"
#include "schema/util/json.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// Stands for the arguments of a call that ended before they began. Clients would take an empty text for
/// `{}`.
inline constexpr std::string_view unfinished_arguments = "{";

/// Where arguments must be an object, those of a cut or malformed call are the text of this one member.
inline constexpr std::string_view invalid_arguments_key = "invalid_json";

inline std::string wrap_invalid_arguments(std::string_view arguments) {
  JsonWriter json;
  json.object([&] { json.field(invalid_arguments_key, arguments); });
  return json.take();
}

inline bool is_json_object(std::string_view text) try {
  return JsonDocument(text).root().is(Json::Type::object);
} catch (const Error&) {
  return false;
}

}  // namespace reprise

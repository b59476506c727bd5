#pragma once

#include <string>
#include <string_view>

#include "schema/util/json.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// `text` with JSON's quotes and escapes.
inline std::string json_string(std::string_view text) {
  JsonWriter json;
  json.value(text);
  return json.take();
}

/// Empty if `object` has no such member, or it is not a string.
inline std::string_view string_or_empty(const Json& object, std::string_view key) {
  const auto value = object.find(key);
  return value && value->is(Json::Type::string) ? value->as_string() : "";
}

}  // namespace reprise

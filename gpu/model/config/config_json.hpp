#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "schema/error.hpp"
#include "schema/util/json.hpp"

/// Helpers that read the fields of a config.json.
namespace reprise::config_json {

inline Error unsupported(Json value, std::string_view supported) {
  return value.invalid(
      fmt::format("is {}, which is not supported (only {})", in_quotes(value.as_string()), supported));
}

inline bool flag_in(Json object, std::string_view key) {
  const auto value = object.find(key);
  return value && value->as_bool();
}

inline uint32_t count_in(Json object, std::string_view key, uint32_t fallback,
                         uint32_t max = std::numeric_limits<uint32_t>::max()) {
  const auto value = object.find(key);
  return value ? value->as_uint32(1, max) : fallback;
}

/// Whether `key` is an explicit null. That disables a feature, whereas a missing key selects its default.
inline bool is_null_in(Json object, std::string_view key) {
  return std::ranges::any_of(object.members(), [&](const auto& member) {
    return member.first == key && member.second.is(Json::Type::null);
  });
}

}  // namespace reprise::config_json

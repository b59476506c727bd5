#pragma once

#include <string>
#include <vector>

#include "schema/util/json.hpp"

/// Reading the parts of `tokenizer.json`.
namespace reprise::tokenizing {

inline bool flag(const Json& settings, std::string_view name, bool if_absent = false) {
  const auto value = settings.find(name);
  return value ? value->as_bool() : if_absent;
}

inline Error unsupported(const Json& value) {
  const std::string shown = value.is(Json::Type::string) ? in_quotes(value.as_string()) : value.dump();
  return value.invalid("is " + shown + ", which is not supported");
}

/// The steps of a stage, with each `Sequence` replaced by what it holds under `list_name`.
inline std::vector<Json> steps_of(const std::optional<Json>& stage, std::string_view list_name) {
  if (!stage) return {};
  if (stage->at("type").as_string() != "Sequence") return {*stage};
  std::vector<Json> steps;
  for (const Json& item : stage->at(list_name).items()) {
    for (const Json& step : steps_of(item, list_name)) steps.push_back(step);
  }
  return steps;
}

inline std::string_view nonempty_string(const Json& value) {
  if (value.as_string().empty()) throw value.invalid("must not be empty");
  return value.as_string();
}

/// What a `Replace` step looks for.
inline std::string_view literal_pattern(const Json& step) {
  if (const auto regex = step.at("pattern").find("Regex")) throw unsupported(*regex);
  return nonempty_string(step.at("pattern").at("String"));
}

/// Whether a `Metaspace` step puts its marker before segments: "always", "first" or "never".
inline std::string_view prepend_scheme(const Json& step) {
  if (!flag(step, "add_prefix_space", true)) return "never";
  const auto scheme = step.find("prepend_scheme");
  if (!scheme) return "always";
  const std::string_view name = scheme->as_string();
  if (name != "always" && name != "first" && name != "never") throw unsupported(*scheme);
  return name;
}

}  // namespace reprise::tokenizing

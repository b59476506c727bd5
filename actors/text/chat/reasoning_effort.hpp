#pragma once

#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "schema/error.hpp"
#include "schema/util/json.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// The chat template variables that control a model's reasoning.
namespace reasoning_variable {
inline constexpr std::string_view is_on = "enable_thinking";
inline constexpr std::string_view effort = "reasoning_effort";
inline constexpr std::string_view budget = "thinking_budget";
}  // namespace reasoning_variable

/// Returns the `variables` to retry with if `refusal` is about the reasoning effort: they have the nearest of
/// low, medium and high, or else no effort. Agents send an effort by default, and templates and engines
/// reject the levels that their model lacks.
inline std::optional<std::string> with_fallback_effort(std::string_view variables, const Error& refusal) {
  static const std::map<std::string_view, std::string_view> nearest{
      {"none", "low"}, {"minimal", "low"}, {"xhigh", "high"}, {"max", "high"}, {"ultra", "high"}};
  if (variables.empty() || strcasestr(refusal.what(), "effort") == nullptr) return std::nullopt;
  const JsonDocument document(variables);
  const auto effort = document.root().find(reasoning_variable::effort);
  if (!effort || !effort->is(Json::Type::string)) return std::nullopt;

  JsonWriter json;
  json.object([&] {
    json.members(document.root(), {reasoning_variable::effort});
    if (const auto fallback = nearest.find(effort->as_string()); fallback != nearest.end())
      json.field(reasoning_variable::effort, fallback->second);
  });
  return json.take();
}

}  // namespace reprise

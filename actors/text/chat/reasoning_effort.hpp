#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/error.hpp"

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
std::optional<std::string> with_fallback_effort(std::string_view variables, const Error& refusal);

}  // namespace reprise

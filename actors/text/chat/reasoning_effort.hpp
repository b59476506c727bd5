#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/error.hpp"

namespace reprise {

/// The variables in which a chat template finds how much its model is to think.
namespace reasoning_variable {
inline constexpr std::string_view is_on = "enable_thinking";
inline constexpr std::string_view effort = "reasoning_effort";
inline constexpr std::string_view budget = "thinking_budget";
}  // namespace reasoning_variable

/// Agents send an effort unasked, and templates and engines refuse the levels that their model lacks. If that
/// is what `refusal` is about, gives a chat's `variables` with the nearest of low, medium and high, or else
/// with no effort.
std::optional<std::string> with_plainer_effort(std::string_view variables, const Error& refusal);

}  // namespace reprise

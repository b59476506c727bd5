#pragma once

#include <string_view>

#include "actors/text/grammar/validation/step_budget.hpp"

namespace reprise::validation {

/// Whether `text` has the format. True for a format that is only an annotation.
bool has_format(std::string_view text, std::string_view format, StepBudget& budget);

}  // namespace reprise::validation

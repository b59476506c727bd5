#pragma once

#include <string_view>
#include <vector>

#include "actors/text/reply/reply_rules.hpp"

namespace reprise {

/// The calls in a complete JSON object, or an array of them, whose members may be in any order and whose
/// arguments may be in a string. Empty unless each is a call of an offered tool.
std::vector<ToolCall> read_json_calls(std::string_view json, const ReplyRules& rules);

}  // namespace reprise

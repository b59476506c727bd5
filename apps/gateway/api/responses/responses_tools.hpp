#pragma once

#include <string>
#include <vector>

#include "apps/gateway/api/chat_builder.hpp"

namespace reprise {

/// Adds Responses API tools to a chat. Returns those that the model is offered, as the JSON that the response
/// echoes.
std::string read_responses_tools(const std::vector<Json>& tools, ChatBuilder& chat);

/// Applies the `tools` of a `configuration_update`.
void update_responses_tools(const Json& update, ChatBuilder& chat);

ToolChoice read_responses_choice(const Json& choice, ToolSet& tools);

}  // namespace reprise

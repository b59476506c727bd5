#pragma once

#include <string>
#include <vector>

#include "apps/gateway/api/chat_builder.hpp"

namespace reprise {

/// Adds tools of the Responses API to a chat. Gives those that the model is offered, as a response repeats
/// them.
std::string read_responses_tools(const std::vector<Json>& tools, ChatBuilder& chat);

/// The `tools` of a `configuration_update`.
void update_responses_tools(const Json& update, ChatBuilder& chat);

ToolChoice read_responses_choice(const Json& choice, ToolSet& tools);

}  // namespace reprise

#pragma once

#include <string>
#include <vector>

#include "apps/gateway/api/chat_builder.hpp"

namespace reprise {

/// Adds input items to a chat. Returns the text format of the last `configuration_update` that set one.
std::optional<Json> read_responses_input(const Json& items, const ReadOptions& options, ChatBuilder& chat);

/// Adds Responses API tools to a chat. Returns those that the model is offered, as the JSON that the response
/// echoes.
std::string read_responses_tools(const std::vector<Json>& tools, ChatBuilder& chat);

/// Applies the `tools` of a `configuration_update`.
void update_responses_tools(const Json& update, ChatBuilder& chat);

ToolChoice read_responses_choice(const Json& choice, ToolSet& tools);

}  // namespace reprise

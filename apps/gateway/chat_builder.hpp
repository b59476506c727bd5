#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/gateway/api_request.hpp"

namespace reprise {

/// Throws an `Error` if they have too many tool calls between them.
void check_calls(const std::vector<ChatMessage>& messages);

/// Gathers the chat of a request to any API.
struct ChatBuilder {
  /// `place` is where the message begins in the body.
  void add(ChatMessage message, std::string place);
  /// Makes the chat the prompt of the request's call, with the template's options from `body`.
  void finish(const Json& body, ApiRequest& request) &&;

  ToolSet tools;
  /// Unless it is set, the template decides.
  std::optional<bool> thinks;
  std::vector<ChatMessage> messages;
  std::vector<std::string> places;
};

}  // namespace reprise

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/gateway/api/api_request.hpp"
#include "apps/gateway/api/request_fields.hpp"

namespace reprise {

/// Throws an `Error` if they have too many tool calls between them.
void check_calls(const std::vector<ChatMessage>& messages);

/// The message that stands for a conversation that has been compacted.
ChatMessage summary_message(std::string_view summary);

/// Gathers the chat of a request to any API.
struct ChatBuilder {
  ChatBuilder(Media media, ApiRequest& its_request)
      : request(its_request), content(media, request.left_out) {}

  /// `place` is where the message begins in the body.
  void add(ChatMessage message, std::string place);
  /// For a tool that only its provider could run.
  void leave_out_tool(std::string_view type);
  /// Notes those of these fields that the body has. The call is right without them.
  void leave_out(const Json& body, std::initializer_list<Unsupported> fields);
  /// OpenAI's, which also says whether to think at all.
  void set_effort(const std::optional<Json>& level);
  /// Makes the chat the prompt of the request's call, with the template's options from `body`.
  void finish(const Json& body) &&;

  ApiRequest& request;
  ContentReader content;
  ToolSet tools;
  bool has_left_out_tools = false;
  /// Where one is not set, the template decides.
  std::optional<bool> thinks;
  std::string effort;
  std::optional<uint32_t> thinking_budget;
  std::vector<ChatMessage> messages;
  std::vector<std::string> places;
};

}  // namespace reprise

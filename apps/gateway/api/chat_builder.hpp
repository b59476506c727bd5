#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/gateway/api/api_request.hpp"
#include "apps/gateway/api/request_fields.hpp"

namespace reprise {

/// Throws an `Error` if the messages have too many tool calls in total.
void check_calls(const std::vector<ChatMessage>& messages);

/// The message that replaces a compacted conversation.
ChatMessage summary_message(std::string_view summary);

/// Builds the `Chat` of a request to any API.
struct ChatBuilder {
  ChatBuilder(Media media, ApiRequest& target) : request(target), content(media, request.left_out) {}

  /// `place` is where the message begins in the body.
  void add(ChatMessage message, std::string place);
  /// For a tool that only its provider could run.
  void leave_out_tool(std::string_view type);
  /// Lists as left out those of `fields` that the body sets. The answer is valid without them.
  void leave_out(const Json& body, std::initializer_list<Unsupported> fields);
  /// Takes OpenAI's reasoning effort, where `none` turns thinking off.
  void set_effort(const std::optional<Json>& level);
  /// Makes the chat the prompt of the request's call, with the template's options from `body`.
  void finish(const Json& body) &&;

  ApiRequest& request;
  ContentReader content;
  ToolSet tools;
  bool has_left_out_tools = false;
  bool continue_final_message = false;
  /// The template chooses each of these three that is not set.
  std::optional<bool> enable_thinking;
  std::string effort;
  std::optional<uint32_t> thinking_budget;
  std::vector<ChatMessage> messages;
  std::vector<std::string> places;
};

}  // namespace reprise

#pragma once

#include <string_view>
#include <vector>

namespace reprise {

enum class Role { system, user, assistant, tool };

struct ToolCall {
  std::string_view id;
  std::string_view name;
  /// JSON text as the client sent it: perhaps invalid, perhaps empty.
  std::string_view arguments;
};

/// A field that the client left out, or sent as null, is empty.
struct ChatMessage {
  Role role = Role::user;
  std::string_view content;
  std::string_view name;
  std::string_view reasoning;
  std::string_view tool_call_id;
  std::vector<ToolCall> tool_calls;
};

/// What a chat template renders. Its text is valid UTF-8, viewed in a message that outlives the render.
struct Chat {
  std::vector<ChatMessage> messages;
  /// A JSON array in OpenAI's shape, or empty.
  std::string_view tools;
  /// The request's `chat_template_kwargs`: a JSON object, or empty.
  std::string_view variables;
  bool add_generation_prompt = true;
};

}  // namespace reprise

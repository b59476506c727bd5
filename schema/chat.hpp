#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace reprise {

enum class Role { system, user, assistant, tool };

struct ToolCall {
  std::string id;
  std::string name;
  /// JSON text as the client sent it: perhaps invalid, perhaps empty.
  std::string arguments;
};

/// An image or other media part, which only an upstream engine takes. A placeholder with its digest stands in
/// the message's content, so that different attachments give different block keys.
struct Attachment {
  static constexpr size_t mark_bytes = 24;

  /// The placeholder's offset in the content.
  uint32_t at = 0;
  /// As a part of a message of Chat Completions, in JSON.
  std::string part;
};

/// A field that the client left out, or sent as null, is empty.
struct ChatMessage {
  Role role = Role::user;
  std::string content;
  std::string name;
  std::string reasoning;
  std::string tool_call_id;
  std::vector<ToolCall> tool_calls;
  std::vector<Attachment> attachments;
};

/// What a chat template renders. Its text is valid UTF-8.
struct Chat {
  std::vector<ChatMessage> messages;
  /// A JSON array in OpenAI's shape, or empty.
  std::string tools;
  /// The request's `chat_template_kwargs`: a JSON object, or empty.
  std::string variables;
  bool add_generation_prompt = true;
  /// The prompt ends inside the last message, an assistant's, and the reply is the rest of its text. This
  /// overrides `add_generation_prompt`.
  bool continue_final_message = false;
};

}  // namespace reprise

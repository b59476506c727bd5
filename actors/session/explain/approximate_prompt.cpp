#include "actors/session/explain/approximate_prompt.hpp"

#include <cstring>

#include "actors/session/tuning.hpp"
#include "actors/text/chat/role_name.hpp"

namespace reprise {
namespace {

void for_each_piece(const Chat& chat, const auto& take) {
  take(chat.tools, chat.variables);
  for (const ChatMessage& message : chat.messages) {
    take("\n<", role_name(message.role), ">\n");
    for (const std::string* field : {&message.name, &message.tool_call_id, &message.reasoning}) {
      if (!field->empty()) take(*field, "\n");
    }
    take(message.content);
    for (const ToolCall& call : message.tool_calls)
      take("\n", call.id, " ", call.name, "(", call.arguments, ")");
    if (!chat.continue_final_message || &message != &chat.messages.back()) take("\n<end>");
  }
}

}  // namespace

std::string approximate_render(const Chat& chat) {
  size_t bytes = 0;
  for_each_piece(chat, [&](const auto&... pieces) { bytes += (std::string_view(pieces).size() + ...); });
  std::string text;
  text.reserve(bytes);
  for_each_piece(chat, [&](const auto&... pieces) { (text.append(pieces), ...); });
  return text;
}

Tokens approximate_tokens(std::string_view text) {
  static_assert(sizeof(Token) == tuning::approximate_token_bytes);
  Tokens tokens((text.size() + sizeof(Token) - 1) / sizeof(Token));
  if (!text.empty()) std::memcpy(tokens.data(), text.data(), text.size());
  return tokens;
}

}  // namespace reprise

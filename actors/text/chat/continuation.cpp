#include "actors/text/chat/continuation.hpp"

#include <algorithm>

#include "actors/text/jinja/strings.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// A space follows it, which shows whether the template trims the message.
constexpr std::string_view end_mark = "END_OF_THE_FINAL_MESSAGE";

std::string_view without_white_space(std::string_view text, jinja::Side side) {
  jinja::Arena arena(WallTime{}, limits::template_steps);
  return strip(arena, jinja::Text(text), side, std::nullopt).bytes();
}

}  // namespace

void check_continuation(const Chat& chat) {
  if (chat.messages.empty() || chat.messages.back().role != Role::assistant)
    throw Error::invalid("the last message cannot be continued, since it is not the assistant's", "messages");
  if (!chat.messages.back().tool_calls.empty())
    throw Error::invalid("the last message cannot be continued, since it has tool calls", "messages");
}

Chat with_end_mark(Chat chat) {
  check_continuation(chat);
  chat.messages.back().content.append(end_mark).push_back(' ');
  chat.add_generation_prompt = false;
  return chat;
}

PromptText cut_at_end_mark(PromptText prompt, std::string_view final_text) {
  const std::string_view text = prompt.text;
  const size_t mark = text.rfind(end_mark);
  const std::string_view trimmed = without_white_space(text.substr(0, mark), jinja::Side::right);
  if (mark == text.npos || !trimmed.ends_with(without_white_space(final_text, jinja::Side::both))) {
    throw Error::invalid(
        "the last message cannot be continued, since the model's chat template drops or changes its text",
        "messages");
  }
  const size_t end = text.substr(mark + end_mark.size()).starts_with(' ') ? mark : trimmed.size();
  prompt.text.resize(end);
  std::erase_if(prompt.from_request, [&](const ByteRange& range) { return range.begin >= end; });
  if (!prompt.from_request.empty())
    prompt.from_request.back().end = std::min(prompt.from_request.back().end, end);
  return prompt;
}

}  // namespace reprise

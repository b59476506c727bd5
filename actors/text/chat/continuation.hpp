#pragma once

#include <string_view>

#include "actors/text/prompt_text.hpp"
#include "schema/chat.hpp"

/// How `Chat::continue_final_message` is rendered. Templates know nothing of it, so a mark is added to the
/// last message, and the prompt is cut where the template has put the mark.
namespace reprise {

/// Throws an `Error` unless the chat ends with an assistant's message that has no calls.
void check_continuation(const Chat& chat);

/// Checks the chat as above.
Chat with_end_mark(Chat chat);
/// `final_text` is the last message's content. Throws an `Error` if the template has dropped or changed it.
PromptText cut_at_end_mark(PromptText prompt, std::string_view final_text);

}  // namespace reprise

#pragma once

#include "actors/text/chat/dialect.hpp"
#include "actors/text/jinja/arena.hpp"
#include "schema/chat.hpp"

namespace reprise {

/// The template's `messages`, in its dialect. What it would not show, of `tools` too, is folded into their
/// text.
jinja::List message_values(jinja::Arena& arena, std::span<const ChatMessage> messages,
                           std::span<const jinja::Value> tools, const Dialect& dialect);

}  // namespace reprise

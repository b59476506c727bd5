#pragma once

#include "actors/text/chat/template_capabilities.hpp"
#include "actors/text/jinja/arena.hpp"
#include "schema/chat.hpp"

namespace reprise {

/// Builds the template's `messages` variable. Whatever the template does not support, including `tools`, is
/// inlined into the messages' text.
jinja::List message_values(jinja::Arena& arena, std::span<const ChatMessage> messages,
                           std::span<const jinja::Value> tools, const TemplateCapabilities& capabilities);

}  // namespace reprise

#pragma once

#include <functional>
#include <string>

#include "schema/chat.hpp"

namespace reprise {

/// Which parts of a chat a template renders, and the form in which it needs tool calls. Whatever it does not
/// support is inlined into the text of the messages.
struct TemplateCapabilities {
  bool supports_system = true;
  /// A system message that is not the first message.
  bool supports_later_system = true;
  bool supports_tools = true;
  /// Tool calls and their results.
  bool supports_tool_calls = true;
  bool supports_calls_with_content = true;
  bool supports_parallel_calls = true;
  /// Arguments that are not a JSON object.
  bool supports_malformed_arguments = true;

  bool requires_string_arguments = false;
  /// For a message that has calls and no content.
  bool requires_null_content = false;
  bool requires_nine_character_ids = false;
};

/// Renders a chat as a prompt, or throws an `Error`.
using ProbeRenderer = std::function<std::string(const Chat&, const TemplateCapabilities&)>;

/// Detects a template's capabilities by rendering small chats and checking what appears.
TemplateCapabilities probe_capabilities(const ProbeRenderer& render, bool with_tools);

}  // namespace reprise

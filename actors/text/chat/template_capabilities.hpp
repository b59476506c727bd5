#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "schema/chat.hpp"

namespace reprise {

/// Which parts of a chat a template renders, and the form in which it needs tool calls. Whatever it does not
/// support is reshaped, or else inlined into the text of the messages.
struct TemplateCapabilities {
  bool supports_system = true;
  /// A system message that is not the first message.
  bool supports_later_system = true;
  bool supports_tools = true;
  /// Tool calls and their results.
  bool supports_tool_calls = true;
  bool supports_calls_with_content = true;
  /// Reasoning in a message that has both calls and content. Without it, the content joins the reasoning.
  bool supports_calls_with_both_texts = true;
  /// The template would put the content after the calls' results, and end the turn there. It shows reasoning
  /// before them, so the content joins that.
  bool misplaces_content = false;
  /// Without it, each call becomes a message of its own, followed by its result.
  bool supports_parallel_calls = true;
  /// Arguments that are not a JSON object. Without it, they are wrapped in one.
  bool supports_malformed_arguments = true;

  /// The member of a message in which the template looks for reasoning.
  std::string_view reasoning_key = "reasoning_content";
  bool requires_tool_descriptions = false;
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

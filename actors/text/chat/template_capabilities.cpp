#include "actors/text/chat/template_capabilities.hpp"

#include <algorithm>
#include <optional>

#include "schema/error.hpp"

namespace reprise {

namespace {

constexpr std::string_view probe_tools = R"([{"type": "function", "function": {
  "name": "probe_tool", "description": "probe_purpose", "parameters": {"type": "object", "required": [],
  "properties": {"probe_parameter": {"type": "string", "description": "Anything."}}}}}])";

constexpr std::string_view undescribed_tools = R"([{"type": "function", "function": {"name": "probe_tool",
  "parameters": {"type": "object", "required": [], "properties": {}}}}])";

/// Runs the probe chats of `probe_capabilities`.
class CapabilityProber {
 public:
  CapabilityProber(const ProbeRenderer& render, bool with_tools)
      : render_(render), tools_(with_tools ? probe_tools : "") {}

  TemplateCapabilities run() {
    const ChatMessage system{.role = Role::system, .content = "probe_system"};
    capabilities_.supports_system = shows(prompt_for({system, user_message_}), {"probe_system"});
    const ChatMessage reply{.role = Role::assistant, .content = "probe_reply"};
    const auto with_later = prompt_for({user_message_, reply, system, user_message_});
    capabilities_.supports_later_system = shows(with_later, {"probe_system"}) &&
                                          with_later->find("probe_reply") < with_later->find("probe_system");
    const auto shows_tools_in = [&](std::vector<ChatMessage> messages) {
      return shows(prompt_for(std::move(messages)), {"probe_tool", "probe_parameter"});
    };
    capabilities_.supports_tools =
        shows_tools_in({user_message_}) &&
        (!capabilities_.supports_system || shows_tools_in({system, user_message_}));
    capabilities_.requires_tool_descriptions =
        capabilities_.supports_tools && !render({{user_message_}, std::string(undescribed_tools)});

    capabilities_.supports_tool_calls = find_form_of_calls();
    find_reasoning_key();
    if (!capabilities_.supports_tool_calls) return capabilities_;
    const auto with_both = prompt_for_calls("probe_reply", {first_call_}, "probe_thought");
    capabilities_.supports_calls_with_both_texts = with_both.has_value();
    capabilities_.misplaces_content = shows(with_both, {"probe_reply", "probe_thought"}) &&
                                      with_both->find("probe_reply") > with_both->find("probe_result");
    capabilities_.supports_calls_with_content =
        shows(prompt_for_calls("Let me see.", {first_call_}), {"probe_first"});
    capabilities_.supports_malformed_arguments =
        shows(prompt_for_calls("", {malformed_call_}), {"probe_malformed"});
    // A template that rejects a second call drops nothing silently, and gives its own error.
    const auto with_two = prompt_for_calls("", {first_call_, second_call_});
    capabilities_.supports_parallel_calls = !with_two || shows(with_two, {"probe_first", "probe_second"});
    return capabilities_;
  }

 private:
  static bool shows(const std::optional<std::string>& prompt, std::initializer_list<std::string_view> marks) {
    return prompt &&
           std::ranges::all_of(marks, [&](std::string_view mark) { return prompt->contains(mark); });
  }

  /// Nothing if the template refuses the chat.
  std::optional<std::string> render(const Chat& chat) const {
    try {
      return render_(chat, capabilities_);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::optional<std::string> prompt_for(std::vector<ChatMessage> messages) const {
    return render({.messages = std::move(messages), .tools = tools_});
  }

  std::optional<std::string> prompt_for_calls(const std::string& content, const std::vector<ToolCall>& calls,
                                              const std::string& reasoning = {}) const {
    std::vector<ChatMessage> messages{
        user_message_,
        {.role = Role::assistant, .content = content, .reasoning = reasoning, .tool_calls = calls}};
    for (const ToolCall& call : calls) {
      messages.push_back({.role = Role::tool, .content = "probe_result", .tool_call_id = call.id});
    }
    return prompt_for(std::move(messages));
  }

  /// Tries each form of tool call, the usual ones first, and keeps the first that works in `capabilities_`.
  bool find_form_of_calls() {
    for (const bool nine_character_ids : {false, true}) {
      for (const bool string_arguments : {false, true}) {
        for (const bool null_content : {false, true}) {
          capabilities_.requires_nine_character_ids = nine_character_ids;
          capabilities_.requires_string_arguments = string_arguments;
          capabilities_.requires_null_content = null_content;
          const auto prompt = prompt_for_calls("", {first_call_});
          const bool is_python_dict = shows(prompt, {"{'probe_key'"});
          if (shows(prompt, {"probe_first", "probe_value", "probe_result"}) && !is_python_dict) return true;
        }
      }
    }
    return false;
  }

  /// Most templates show reasoning only in the latest turn, and some only beside calls.
  void find_reasoning_key() {
    const ChatMessage reply{.role = Role::assistant, .content = "probe_reply", .reasoning = "probe_thought"};
    const Chat answered{.messages = {user_message_, reply}, .tools = tools_, .add_generation_prompt = false};
    for (const std::string_view key : {"reasoning_content", "thinking", "reasoning"}) {
      capabilities_.reasoning_key = key;
      if (shows(render(answered), {reply.reasoning}) ||
          shows(prompt_for_calls("", {first_call_}, reply.reasoning), {reply.reasoning}))
        return;
    }
    capabilities_.reasoning_key = TemplateCapabilities().reasoning_key;
  }

  const ProbeRenderer& render_;
  std::string tools_;
  ChatMessage user_message_{.role = Role::user, .content = "Hello."};
  ToolCall first_call_{"c1", "probe_first", R"({"probe_key": "probe_value"})"};
  ToolCall second_call_{"c2", "probe_second", "{}"};
  ToolCall malformed_call_{"c1", "probe_first", "probe_malformed"};
  TemplateCapabilities capabilities_;
};

}  // namespace

TemplateCapabilities probe_capabilities(const ProbeRenderer& render, bool with_tools) {
  return CapabilityProber(render, with_tools).run();
}

}  // namespace reprise

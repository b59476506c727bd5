#include "apps/gateway/chat_builder.hpp"

#include <algorithm>

#include "apps/gateway/request_fields.hpp"
#include "schema/json_writer.hpp"

namespace reprise {
namespace {

/// Claude Code begins its system prompt with a line of `key=value;` pairs that differ between conversations,
/// or between calls. A proxy may have joined the real prompt to it, with or without a line break.
size_t attribution_bytes(std::string_view text) {
  constexpr std::string_view label = "x-anthropic-billing-header:";
  constexpr std::string_view key_letters = "abcdefghijklmnopqrstuvwxyz0123456789_-";
  if (!text.starts_with(label)) return 0;
  const auto past = [&](std::string_view letters, size_t from) {
    return std::min(text.find_first_not_of(letters, from), text.size());
  };
  size_t end = past(" ", label.size());
  for (size_t equals = past(key_letters, end); text.substr(equals).starts_with('=');
       equals = past(key_letters, end)) {
    end = past("; ", std::min(text.find_first_of(";\n", equals), text.size()));
  }
  return past("\r\n", end);
}

std::string template_variables(const std::optional<Json>& given, std::optional<bool> thinks) {
  constexpr std::string_view thinking_switch = "enable_thinking";
  if (given && !given->is(Json::Type::object)) throw given->wrong_type("an object");
  if (!thinks || (given && given->find(thinking_switch))) return given ? given->dump() : "";
  JsonWriter json;
  json.object([&] {
    if (given) {
      for (const auto& [name, value] : given->members()) {
        if (name != thinking_switch) json.key(name).raw(value.dump());
      }
    }
    json.field(thinking_switch, *thinks);
  });
  return json.take();
}

}  // namespace

void check_calls(const std::vector<ChatMessage>& messages) {
  size_t calls = 0;
  for (const ChatMessage& message : messages) calls += message.tool_calls.size();
  check_count(calls, "tool calls");
}

void ChatBuilder::add(ChatMessage message, std::string place) {
  if (message.role == Role::system && messages.empty()) {
    if (message.attachments.empty()) message.content.erase(0, attribution_bytes(message.content));
    if (message.content.empty()) return;
  }
  check_count(messages.size() + 1, "messages");
  messages.push_back(std::move(message));
  places.push_back(std::move(place));
}

void ChatBuilder::finish(const Json& body, ApiRequest& request) && {
  check_calls(messages);
  Call& call = request.calls.front();
  Chat chat{.messages = std::move(messages),
            .tools = tools.json(),
            .variables = template_variables(body.find("chat_template_kwargs"), thinks)};
  if (const auto flag = body.find("add_generation_prompt")) chat.add_generation_prompt = flag->as_bool();
  if (call.generation.tool_choice.mode == ToolChoice::Mode::required && chat.tools.empty())
    throw body.at("tool_choice").invalid("demands a call, but there are no tools");
  call.prompt = std::move(chat);
  request.places = std::move(places);
}

}  // namespace reprise

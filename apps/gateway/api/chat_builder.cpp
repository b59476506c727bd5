#include "apps/gateway/api/chat_builder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/text/chat/continuation.hpp"
#include "actors/text/chat/reasoning_effort.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

/// Claude Code begins its system prompt with a line of `key=value;` pairs that differ between conversations,
/// or between calls. A proxy may have joined the real prompt to it, with or without a line break.
size_t attribution_bytes(std::string_view text) {
  constexpr std::string_view label = "x-anthropic-billing-header:";
  constexpr std::string_view key_letters = "abcdefghijklmnopqrstuvwxyz0123456789_-";
  if (!text.starts_with(label)) return 0;
  const auto skip = [&](std::string_view letters, size_t from) {
    return std::min(text.find_first_not_of(letters, from), text.size());
  };
  size_t end = skip(" ", label.size());
  for (size_t equals = skip(key_letters, end); text.substr(equals).starts_with('=');
       equals = skip(key_letters, end)) {
    end = skip("; ", std::min(text.find_first_of(";\n", equals), text.size()));
  }
  return skip("\r\n", end);
}

std::string template_variables(const std::optional<Json>& given, const ChatBuilder& chat) {
  if (given && !given->is(Json::Type::object)) throw given->wrong_type("an object");
  JsonWriter json;
  const auto set_unless_given = [&](std::string_view name, const auto& value) {
    if (!given || !given->find(name)) json.field(name, value);
  };
  json.object([&] {
    for (const auto& [name, value] : given ? given->members() : decltype(given->members())()) {
      if (!value.is(Json::Type::null) || name != reasoning_variable::is_on) json.key(name).raw(value.dump());
    }
    if (chat.enable_thinking) set_unless_given(reasoning_variable::is_on, *chat.enable_thinking);
    if (!chat.effort.empty()) set_unless_given(reasoning_variable::effort, chat.effort);
    if (chat.thinking_budget) set_unless_given(reasoning_variable::budget, *chat.thinking_budget);
  });
  return json.text() == "{}" ? "" : json.take();
}

}  // namespace

void check_calls(const std::vector<ChatMessage>& messages) {
  size_t calls = 0;
  for (const ChatMessage& message : messages) calls += message.tool_calls.size();
  check_count(calls, "tool calls");
}

ChatMessage summary_message(std::string_view summary) {
  return {.role = Role::user, .content = fmt::format("A summary of the conversation so far:\n{}", summary)};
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

void ChatBuilder::leave_out_tool(std::string_view type) {
  request.left_out.note(type);
  has_left_out_tools = true;
}

void ChatBuilder::leave_out(const Json& body, std::initializer_list<Unsupported> fields) {
  for (const auto& [key, neutral_value] : fields) {
    if (const auto value = body.find(key); value && value->dump() != neutral_value)
      request.left_out.note(key);
  }
}

void ChatBuilder::set_effort(const std::optional<Json>& level) {
  if (!level) return;
  effort = level->as_string();
  enable_thinking = effort != "none";
}

void ChatBuilder::finish(const Json& body) && {
  std::string offered = tools.json();
  // A request with only hosted tools exists to run one, as Claude Code's web search does.
  if (has_left_out_tools && offered.empty()) {
    add({.role = Role::system,
         .content =
             "The tools that this conversation expects, such as web search, are not available. Say so if "
             "you need one, and do not make up its results."},
        "tools");
    if (continue_final_message && messages.size() > 1) {
      std::swap(messages.back(), messages[messages.size() - 2]);
      std::swap(places.back(), places[places.size() - 2]);
    }
  }
  check_calls(messages);
  Call& call = request.calls.front();
  Chat chat{.messages = std::move(messages),
            .tools = std::move(offered),
            .variables = template_variables(body.find("chat_template_kwargs"), *this),
            .add_generation_prompt = !continue_final_message,
            .continue_final_message = continue_final_message};
  if (const auto flag = body.find("add_generation_prompt")) chat.add_generation_prompt = flag->as_bool();
  if (continue_final_message) {
    if (chat.add_generation_prompt)
      throw body.at("add_generation_prompt").invalid("cannot be true when the final message is continued");
    check_continuation(chat);
  }
  if (call.generation.tool_choice.mode == ToolChoice::Mode::required && chat.tools.empty())
    throw body.at("tool_choice").invalid("demands a call, but there are no tools");
  call.prompt = std::move(chat);
  call.generation.tool_grammars = tools.grammars();
  request.places = std::move(places);
  request.tools = tools.aliases();
}

}  // namespace reprise

#include <fmt/format.h>

#include "apps/gateway/api/chat_builder.hpp"
#include "apps/gateway/api/request_readers.hpp"

namespace reprise {
namespace {

/// Returns the object that a tool, call or tool choice nests under its type, and whether that type is
/// `custom`.
std::pair<Json, bool> function_or_custom(const Json& holder) {
  const auto type = holder.find("type");
  if (!type || type->as_string() == "function") return {holder.at("function"), false};
  if (type->as_string() == "custom") return {holder.at("custom"), true};
  throw type->invalid(fmt::format("must be function or custom, not {}", in_quotes(type->as_string())));
}

ToolCall read_chat_call(std::string id, const Json& function, bool is_custom) {
  return {.id = std::move(id),
          .name = std::string(function.at("name").as_string()),
          .arguments = is_custom ? wrap_custom_input(view_at(function, "input"))
                                 : read_arguments(function.find("arguments"))};
}

ChatMessage read_chat_message(const Json& message, ContentReader& reader) {
  const Json role = message.at("role");
  ChatMessage parsed{.role = role.as_string() == "function" ? Role::tool : read_role(role),
                     .name = text_at(message, "name"),
                     .reasoning = text_at(message, "reasoning_content"),
                     .tool_call_id = text_at(message, "tool_call_id")};
  if (parsed.reasoning.empty()) parsed.reasoning = text_at(message, "reasoning");
  const bool needs_content = parsed.role == Role::system || parsed.role == Role::user;
  if (needs_content || message.find("content")) reader.read(message.at("content"), parsed);
  if (parsed.content.empty()) parsed.content = text_at(message, "refusal");
  for (const Json& call : items_at(message, "tool_calls")) {
    const auto [function, is_custom] = function_or_custom(call);
    parsed.tool_calls.push_back(read_chat_call(text_at(call, "id"), function, is_custom));
  }
  if (const auto call = message.find("function_call"))
    parsed.tool_calls.push_back(read_chat_call("", *call, false));
  return parsed;
}

ToolChoice read_chat_choice(const Json& choice, ToolSet& tools) {
  if (choice.is(Json::Type::string)) return {read_tool_mode(choice)};
  if (view_at(choice, "type") != "allowed_tools")
    return tools.force(function_or_custom(choice).first.at("name"));
  const Json allowed = choice.at("allowed_tools");
  std::set<std::string_view> names;
  for (const Json& tool : allowed.at("tools").items())
    names.insert(function_or_custom(tool).first.at("name").as_string());
  tools.retain([&](const ToolAlias& tool) { return names.contains(tool.name); });
  return {read_tool_mode(allowed.at("mode"))};
}

}  // namespace

void read_chat_request(const Json& body, ApiRequest& request) {
  read_completion_options(body, request);
  ChatBuilder chat(Media::text_only, request);
  chat.set_effort(body.find("reasoning_effort"));
  for (const Json& tool : items_at(body, "tools")) {
    const auto [function, is_custom] = function_or_custom(tool);
    is_custom ? chat.tools.add_custom(function) : chat.tools.add_function(function, "parameters");
  }
  const Json messages = body.at("messages");
  for (size_t index = 0; const Json& message : messages.items())
    chat.add(read_chat_message(message, chat.content), fmt::format("messages[{}]", index++));
  if (chat.messages.empty()) throw messages.invalid("must not be empty");
  chat.continue_final_message = flag_at(body, "continue_final_message");

  Generation& generation = request.calls.front().generation;
  if (const auto choice = body.find("tool_choice"))
    generation.tool_choice = read_chat_choice(*choice, chat.tools);
  if (const auto flag = body.find("parallel_tool_calls")) generation.parallel_tool_calls = flag->as_bool();
  std::move(chat).finish(body);
  request.echoes.emplace_back();
}

}  // namespace reprise

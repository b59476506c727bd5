#include "apps/gateway/openai_chat.hpp"

#include <fmt/format.h>

#include <map>

namespace reprise {
namespace {

std::string text_at(const Json& object, std::string_view key) {
  const auto text = object.find(key);
  return text ? std::string(text->as_string()) : std::string();
}

Role parse_role(const Json& role) {
  static const std::map<std::string_view, Role> roles{{"system", Role::system},
                                                      {"developer", Role::system},
                                                      {"user", Role::user},
                                                      {"assistant", Role::assistant},
                                                      {"tool", Role::tool}};
  const auto found = roles.find(role.as_string());
  if (found != roles.end()) return found->second;
  throw role.invalid(
      fmt::format("must be system, developer, user, assistant or tool, not {}", in_quotes(role.as_string())));
}

std::string parse_content(const Json& content) {
  if (content.is(Json::Type::string)) return std::string(content.as_string());
  if (!content.is(Json::Type::array)) throw content.wrong_type("a string or an array of parts");
  std::string text;
  for (std::string_view separator; const Json& part : content.items()) {
    const std::string_view type = part.at("type").as_string();
    if (type != "text" && type != "refusal") {
      throw part.invalid(fmt::format("has the type {}, but this model takes only text", in_quotes(type)));
    }
    text.append(std::exchange(separator, "\n")).append(part.at(type).as_string());
  }
  return text;
}

ToolCall parse_tool_call(const Json& call) {
  const Json function = call.at("function");
  ToolCall parsed{.id = text_at(call, "id"), .name = std::string(function.at("name").as_string())};
  if (const auto arguments = function.find("arguments")) {
    parsed.arguments =
        arguments->is(Json::Type::object) ? arguments->dump() : std::string(arguments->as_string());
  }
  return parsed;
}

ChatMessage parse_message(const Json& message) {
  ChatMessage parsed{.role = parse_role(message.at("role")),
                     .name = text_at(message, "name"),
                     .reasoning = text_at(message, "reasoning_content"),
                     .tool_call_id = text_at(message, "tool_call_id")};
  if (parsed.reasoning.empty()) parsed.reasoning = text_at(message, "reasoning");
  const bool needs_content = parsed.role == Role::system || parsed.role == Role::user;
  if (needs_content || message.find("content")) parsed.content = parse_content(message.at("content"));
  if (const auto calls = message.find("tool_calls")) {
    for (const Json& call : calls->items()) parsed.tool_calls.push_back(parse_tool_call(call));
  }
  if (const auto legacy = message.find("function_call"))
    throw legacy->invalid("is not supported; use tool_calls");
  return parsed;
}

std::string parse_tools(const Json& body) {
  const auto choice = body.find("tool_choice");
  const std::string mode = !choice                          ? "auto"
                           : choice->is(Json::Type::string) ? std::string(choice->as_string())
                                                            : "";
  if (mode != "auto" && mode != "none")
    throw choice->invalid(R"(must be "auto" or "none": a call cannot be forced)");

  const auto tools = body.find("tools");
  if (!tools || tools->items().empty()) return {};
  for (const Json& tool : tools->items()) tool.at("function").at("name").as_string();
  return mode == "none" ? "" : tools->dump();
}

}  // namespace

Chat parse_openai_chat(const Json& body) {
  const Json messages = body.at("messages");
  Chat chat{.tools = parse_tools(body)};
  for (const Json& message : messages.items()) chat.messages.push_back(parse_message(message));
  if (chat.messages.empty()) throw messages.invalid("must not be empty");

  if (const auto variables = body.find("chat_template_kwargs")) {
    if (!variables->is(Json::Type::object)) throw variables->wrong_type("an object");
    chat.variables = variables->dump();
  }
  if (const auto flag = body.find("add_generation_prompt")) chat.add_generation_prompt = flag->as_bool();
  return chat;
}

}  // namespace reprise

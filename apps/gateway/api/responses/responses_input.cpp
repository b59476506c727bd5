#include "apps/gateway/api/responses/responses_input.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "apps/gateway/api/responses/responses_tools.hpp"

namespace reprise {

void ResponsesInput::read(const Json& item, size_t index) {
  static const std::map<std::string_view, void (ResponsesInput::*)(const Json&)> readers{
      {"message", &ResponsesInput::read_message},
      {"agent_message", &ResponsesInput::read_agent_message},
      {"reasoning", &ResponsesInput::read_reasoning},
      {"function_call", &ResponsesInput::read_function_call},
      {"custom_tool_call", &ResponsesInput::read_custom_call},
      {"tool_search_output", &ResponsesInput::read_found_tools},
      {"additional_tools", &ResponsesInput::read_additional_tools},
      {"configuration_update", &ResponsesInput::read_update},
      {"compaction", &ResponsesInput::read_compaction},
      {"compaction_trigger", &ResponsesInput::read_compaction_trigger},
      {"item_reference", &ResponsesInput::read_reference},
      {"current_time_reminder", &ResponsesInput::read_reminder},
      {"reasoning_deadline", &ResponsesInput::read_reminder},
      {"mcp_approval_response", &ResponsesInput::read_reminder}};
  place_ = fmt::format("input[{}]", index);
  chat_.request.responses.compacts = false;  // A trigger that is not the last item has been answered.
  std::string_view type = view_at(item, "type");
  if (type.empty()) type = item.find("id") && !item.find("role") ? "item_reference" : "message";
  if (const auto reader = readers.find(type); reader != readers.end()) return (this->*reader->second)(item);
  type.ends_with("_output") ? read_output(item) : read_other(item);
}

void ResponsesInput::read_message(const Json& item) {
  ChatMessage message{.role = read_role(item.at("role"))};
  chat_.content.read(item.at("content"), message);
  if (message.role != Role::assistant) return chat_.add(std::move(message), place_);
  const ChatMessage* last = open_reply();
  if (last != nullptr && !last->content.empty() && last->tool_calls.empty())
    chat_.add({.role = Role::assistant}, place_);
  add_text(message.content);
}

void ResponsesInput::read_agent_message(const Json& item) {
  ChatMessage message{.role = Role::user};
  chat_.content.read(item.at("content"), message);
  chat_.add(std::move(message), place_);
}

void ResponsesInput::read_reasoning(const Json& item) {
  for (const char* key : {"content", "summary"}) {
    const auto parts = item.find(key);
    if (const std::string text = parts ? chat_.content.text_of(*parts) : ""; !text.empty()) {
      reply().reasoning += text;
      return;
    }
  }
}

void ResponsesInput::read_function_call(const Json& item) {
  add_call(item, chat_.tools.plain_name(view_at(item, "namespace"), item.at("name").as_string()),
           read_arguments(item.find("arguments")));
}

void ResponsesInput::read_custom_call(const Json& item) {
  add_call(item, chat_.tools.plain_name(view_at(item, "namespace"), item.at("name").as_string()),
           wrap_custom_input(item.at("input").as_string()));
}

void ResponsesInput::read_output(const Json& item) {
  const auto is_part = [](const Json& part) { return part.is(Json::Type::object) && part.find("type"); };
  ChatMessage result{.role = Role::tool,
                     .tool_call_id = text_at(item, item.find("call_id") ? "call_id" : "id")};
  const bool needs_output = view_at(item, "type") == "function_call_output";
  const auto output = needs_output ? item.at("output") : item.find("output");
  if (view_at(item, "status") == "failed") result.content = "Error: ";
  if (output && is_part(*output) && !needs_output) {
    chat_.content.read_part(*output, result);
  } else if (output && (needs_output || output->is(Json::Type::string) ||
                        (output->is(Json::Type::array) && std::ranges::all_of(output->items(), is_part)))) {
    chat_.content.read(*output, result);
  } else {
    result.content += readable_members(item);
  }
  chat_.add(std::move(result), place_);
}

void ResponsesInput::read_found_tools(const Json& item) {
  const std::vector<Json> tools = items_at(item, "tools");
  read_responses_tools(tools, chat_);
  if (!item.find("call_id")) return;
  std::vector<std::string> names;
  for (const Json& tool : tools) {
    if (view_at(tool, "type") != "namespace")
      names.push_back(chat_.tools.plain_name({}, view_at(tool, "name")));
    for (const Json& member :
         view_at(tool, "type") == "namespace" ? items_at(tool, "tools") : std::vector<Json>())
      names.push_back(chat_.tools.plain_name(view_at(tool, "name"), view_at(member, "name")));
  }
  chat_.add(
      {.role = Role::tool,
       .content = names.empty() ? "No tool was found."
                                : fmt::format("These tools can now be called: {}", fmt::join(names, ", ")),
       .tool_call_id = text_at(item, "call_id")},
      place_);
}

void ResponsesInput::read_additional_tools(const Json& item) {
  read_responses_tools(items_at(item, "tools"), chat_);
}

void ResponsesInput::read_update(const Json& item) {
  if (const auto reasoning = item.find("reasoning")) chat_.set_effort(reasoning->find("effort"));
  if (const auto text = item.find("text")) text_format_ = text->at("format");
  if (const auto tools = item.find("tools")) update_responses_tools(*tools, chat_);
}

void ResponsesInput::read_compaction(const Json& item) {
  chat_.add(summary_message(chat_.content.text_of_encrypted(item)), place_);
}

void ResponsesInput::read_compaction_trigger(const Json& /*item*/) {
  chat_.request.responses.compacts = true;
  chat_.add(
      {.role = Role::user,
       .content = "Summarize this conversation, so that you could go on from the summary alone: the task, "
                  "what has been done and learnt, and what is left."},
      place_);
}

/// An item's id is its kind, its response's number and its own index, as in `fc_0123456789abcdef_2`.
void ResponsesInput::read_reference(const Json& item) {
  const std::string_view id = item.at("id").as_string();
  const size_t kind_end = std::min(id.find('_'), id.size());
  const std::string_view kind = id.substr(0, kind_end);
  const std::string_view number = id.substr(kind_end, std::max(id.rfind('_'), kind_end) - kind_end);
  const ChatMessage* stored =
      options_.find_reply ? options_.find_reply(fmt::format("resp{}", number)) : nullptr;
  if (stored == nullptr && kind == "rs") return chat_.request.left_out.note("item_reference");

  if (stored != nullptr && (kind == "rs" || kind == "msg")) {
    if (!referred_.insert(fmt::format("{}{}", kind, number)).second) return;
    kind == "rs" ? void(reply().reasoning += stored->reasoning) : add_text(stored->content);
    return;
  }
  const std::string call_id = fmt::format("call{}", id.substr(kind_end));
  for (const ToolCall& call :
       stored != nullptr ? std::span(stored->tool_calls) : std::span<const ToolCall>()) {
    if (call.id != call_id && !call.id.starts_with(call_id + "-")) continue;
    if (referred_.insert(call_id).second) reply().tool_calls.push_back(call);
    return;
  }
  throw item.at("id").invalid(
      "names no item here: it was not stored, has expired, or is another gateway's. Send the item itself, as "
      "clients do when `store` is false");
}

void ResponsesInput::read_reminder(const Json& item) {
  chat_.add({.role = Role::system, .content = as_note(item)}, place_);
}

/// An item with a `call_id` is a call that an output answers. Any other is a record of what a server has
/// done.
void ResponsesInput::read_other(const Json& item) {
  if (!item.find("call_id")) return add_text(as_note(item));
  std::string_view name = view_at(item, "type");
  if (name.ends_with("_call")) name.remove_suffix(std::string_view("_call").size());
  const ClientTool* tool = responses_client_tool(name);
  add_call(item, chat_.tools.plain_name(ToolSet::built_in_name_space, name),
           tool != nullptr ? read_arguments(item.find(tool->arguments_key)) : readable_members(item));
}

void ResponsesInput::add_text(std::string_view text) {
  std::string& content = reply().content;
  content.append(content.empty() ? "" : "\n").append(text);
}

void ResponsesInput::add_call(const Json& item, std::string name, std::string arguments) {
  reply().tool_calls.push_back({text_at(item, "call_id"), std::move(name), std::move(arguments)});
}

ChatMessage* ResponsesInput::open_reply() {
  const bool is_open = !chat_.messages.empty() && chat_.messages.back().role == Role::assistant;
  return is_open ? &chat_.messages.back() : nullptr;
}

ChatMessage& ResponsesInput::reply() {
  if (open_reply() == nullptr) chat_.add({.role = Role::assistant}, place_);
  return chat_.messages.back();
}

}  // namespace reprise

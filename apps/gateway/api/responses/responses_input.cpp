#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "apps/gateway/api/responses/responses_readers.hpp"

namespace reprise {
namespace {

/// Converts the Responses API's input items to chat messages, merging a reply's reasoning, text and calls
/// into one. An item of unknown type becomes a note to the model.
class ResponsesInput {
 public:
  ResponsesInput(ChatBuilder& chat, const ReadOptions& options) : chat_(chat), options_(options) {}

  void read(const Json& item, size_t index) {
    place_ = fmt::format("input[{}]", index);
    chat_.request.responses.compacts = false;  // A trigger that is not the last item has been answered.
    std::string_view type = view_at(item, "type");
    if (type.empty()) type = item.find("id") && !item.find("role") ? "item_reference" : "message";
    if (type == "message") return read_message(item);
    if (type == "agent_message") return read_agent_message(item);
    if (type == "reasoning") return read_reasoning(item);
    if (type == "function_call") return read_function_call(item);
    if (type == "custom_tool_call") return read_custom_call(item);
    if (type == "tool_search_output") return read_found_tools(item);
    if (type == "additional_tools") return read_additional_tools(item);
    if (type == "configuration_update") return read_update(item);
    if (type == "compaction")
      return chat_.add(summary_message(chat_.content.text_of_encrypted(item)), place_);
    if (type == "compaction_trigger") return ask_for_summary();
    if (type == "item_reference") return read_reference(item);
    if (type == "current_time_reminder" || type == "reasoning_deadline" || type == "mcp_approval_response")
      return chat_.add({.role = Role::system, .content = as_note(item)}, place_);
    type.ends_with("_output") ? read_output(item) : read_other(item);
  }

  const std::optional<Json>& text_format() const { return text_format_; }

 private:
  void read_message(const Json& item) {
    ChatMessage message{.role = read_role(item.at("role"))};
    chat_.content.read(item.at("content"), message);
    if (message.role != Role::assistant) return chat_.add(std::move(message), place_);
    const ChatMessage* last = open_reply();
    if (last != nullptr && !last->content.empty() && last->tool_calls.empty())
      chat_.add({.role = Role::assistant}, place_);
    add_text(message.content);
  }

  void read_agent_message(const Json& item) {
    ChatMessage message{.role = Role::user};
    chat_.content.read(item.at("content"), message);
    chat_.add(std::move(message), place_);
  }

  void read_reasoning(const Json& item) {
    for (const char* key : {"content", "summary"}) {
      const auto parts = item.find(key);
      if (const std::string text = parts ? chat_.content.text_of(*parts) : ""; !text.empty()) {
        reply().reasoning += text;
        return;
      }
    }
  }

  void read_function_call(const Json& item) {
    add_call(item, chat_.tools.plain_name(view_at(item, "namespace"), item.at("name").as_string()),
             read_arguments(item.find("arguments")));
  }

  void read_custom_call(const Json& item) {
    add_call(item, chat_.tools.plain_name(view_at(item, "namespace"), item.at("name").as_string()),
             wrap_custom_input(item.at("input").as_string()));
  }

  void read_output(const Json& item) {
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

  void read_found_tools(const Json& item) {
    const std::vector<Json> tools = items_at(item, "tools");
    read_responses_tools(tools, chat_);
    if (!item.find("call_id")) return;
    std::vector<std::string> names;
    for (const Json& tool : tools) {
      if (view_at(tool, "type") != "namespace") {
        names.push_back(chat_.tools.plain_name({}, view_at(tool, "name")));
        continue;
      }
      for (const Json& member : items_at(tool, "tools"))
        names.push_back(chat_.tools.plain_name(view_at(tool, "name"), view_at(member, "name")));
    }
    chat_.add(
        {.role = Role::tool,
         .content = names.empty() ? "No tool was found."
                                  : fmt::format("These tools can now be called: {}", fmt::join(names, ", ")),
         .tool_call_id = text_at(item, "call_id")},
        place_);
  }

  void read_additional_tools(const Json& item) { read_responses_tools(items_at(item, "tools"), chat_); }

  void read_update(const Json& item) {
    if (const auto reasoning = item.find("reasoning")) chat_.set_effort(reasoning->find("effort"));
    if (const auto text = item.find("text")) text_format_ = text->at("format");
    if (const auto tools = item.find("tools")) update_responses_tools(*tools, chat_);
  }

  void ask_for_summary() {
    chat_.request.responses.compacts = true;
    chat_.add(
        {.role = Role::user,
         .content = "Summarize this conversation, so that you could go on from the summary alone: the task, "
                    "what has been done and learnt, and what is left."},
        place_);
  }

  /// An item's id is its kind, its response's number and its own index, as in `fc_0123456789abcdef_2`.
  void read_reference(const Json& item) {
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
        "names no item here: it was not stored, has expired, or is another gateway's. Send the item itself, "
        "as "
        "clients do when `store` is false");
  }

  /// An item with a `call_id` is a call that an output answers. Any other is a record of what a server has
  /// done.
  void read_other(const Json& item) {
    if (!item.find("call_id")) return add_text(as_note(item));
    std::string_view name = view_at(item, "type");
    if (name.ends_with("_call")) name.remove_suffix(std::string_view("_call").size());
    const ClientTool* tool = responses_client_tool(name);
    add_call(item, chat_.tools.plain_name(ToolSet::built_in_name_space, name),
             tool != nullptr ? read_arguments(item.find(tool->arguments_key)) : readable_members(item));
  }

  void add_text(std::string_view text) {
    std::string& content = reply().content;
    content.append(content.empty() ? "" : "\n").append(text);
  }

  void add_call(const Json& item, std::string name, std::string arguments) {
    reply().tool_calls.push_back({text_at(item, "call_id"), std::move(name), std::move(arguments)});
  }

  ChatMessage* open_reply() {
    const bool is_open = !chat_.messages.empty() && chat_.messages.back().role == Role::assistant;
    return is_open ? &chat_.messages.back() : nullptr;
  }

  ChatMessage& reply() {
    if (open_reply() == nullptr) chat_.add({.role = Role::assistant}, place_);
    return chat_.messages.back();
  }

  ChatBuilder& chat_;
  const ReadOptions& options_;
  std::string place_;
  std::optional<Json> text_format_;
  /// The stored items already inserted. Several references may name the same text.
  std::set<std::string> referred_;
};

}  // namespace

std::optional<Json> read_responses_input(const Json& items, const ReadOptions& options, ChatBuilder& chat) {
  ResponsesInput reader(chat, options);
  for (size_t index = 0; const Json& item : items.items()) reader.read(item, index++);
  return reader.text_format();
}

}  // namespace reprise

#include <fmt/format.h>

#include <algorithm>

#include "apps/gateway/api/chat_builder.hpp"
#include "apps/gateway/api/request_readers.hpp"

namespace reprise {
namespace {

void add_anthropic_tool(const Json& tool, ChatBuilder& chat) {
  const std::string_view type = view_at(tool, "type");
  if (type.empty() || type == "custom") {
    chat.tools.add_function(tool, "input_schema");
  } else if (const ClientTool* definition = messages_client_tool(type)) {
    chat.tools.add_client_tool(tool, *definition);
  } else if (!type.starts_with("tool_search")) {  // Every tool is offered, so there is none to search for.
    chat.leave_out_tool(type);
  }
}

/// Converts Anthropic turns to chat messages. Each tool result in a turn becomes a message, and the rest of
/// the turn follows as one more.
class TurnReader {
 public:
  explicit TurnReader(ChatBuilder& chat) : chat_(chat), opening_messages_(chat.messages.size()) {}

  /// `is_past` is true if a user turn follows this one.
  void read(const Json& turn, std::string place, bool is_past) {
    place_ = std::move(place);
    message_ = {.role = read_role(turn.at("role"))};
    has_results_ = false;
    separator_ = {};
    const bool is_system = message_.role == Role::system;
    if (const auto config = turn.find("output_config"); config && config->find("effort"))
      chat_.effort = text_at(*config, "effort");
    const auto content = is_system ? turn.find("content") : turn.at("content");
    if (content && content->is(Json::Type::array)) {
      for (size_t index = 0; const Json& block : content->items()) read_block(block, index++);
    } else if (content) {
      chat_.content.read(*content, message_);
    }
    if (is_past && view_at(turn, "clear_at") == "next_user_message") return;
    const bool is_empty = message_.content.empty() && message_.tool_calls.empty();
    if (!is_empty || !(has_results_ || is_system)) chat_.add(std::move(message_), place_);
  }

 private:
  void read_block(const Json& block, size_t index) {
    const std::string_view type = block.at("type").as_string();
    if (type == "tool_result") {
      read_result(block, index);
    } else if (type == "tool_use") {
      message_.tool_calls.push_back({text_at(block, "id"), std::string(block.at("name").as_string()),
                                     read_arguments(block.find("input"))});
    } else if (type == "thinking") {
      message_.reasoning += view_at(block, "thinking");
    } else if (type == "compaction") {
      read_compaction(block);
    } else if (type == "tool_addition" || type == "tool_removal") {
      const std::string note = change_tools(block);
      message_.content.append(std::exchange(separator_, "\n")).append(note);
    } else if (type == "redacted_thinking" || type == "fallback") {
      chat_.request.left_out.note(type);
    } else {
      message_.content += std::exchange(separator_, "\n");
      chat_.content.read_part(block, message_);
    }
  }

  void read_result(const Json& block, size_t index) {
    ChatMessage result{.role = Role::tool,
                       .content = flag_at(block, "is_error") ? "Error: " : "",
                       .tool_call_id = std::string(block.at("tool_use_id").as_string())};
    if (const auto content = block.find("content")) chat_.content.read(*content, result);
    chat_.add(std::move(result), fmt::format("{}.content[{}]", place_, index));
    has_results_ = true;
  }

  /// The block's summary replaces all earlier turns. A block with no summary is a failed compaction, and
  /// replaces nothing.
  void read_compaction(const Json& block) {
    for (const Json& change : items_at(block, "tool_changes")) change_tools(change);
    has_results_ = true;
    if (!block.find("content")) return;
    chat_.messages.resize(opening_messages_);
    chat_.places.resize(opening_messages_);
    message_ = {.role = message_.role};
    separator_ = {};
    chat_.add(summary_message(view_at(block, "content")), place_);
  }

  /// Applies the change, and returns a note about it for the model.
  std::string change_tools(const Json& change) {
    const bool is_added = view_at(change, "type") == "tool_addition";
    const Json tool = change.at("tool");
    const Json named = tool.find("definition").value_or(tool);
    const std::string_view type = view_at(tool, "type");
    if (type == "tool_definition") {
      add_anthropic_tool(named, chat_);
    } else if (type == "tool_reference") {
      chat_.tools.set_offered({}, view_at(named, "name"), is_added);
    } else if (is_added) {
      chat_.leave_out_tool(type);
    }
    const std::string_view name = named.find("name") ? view_at(named, "name") : view_at(named, "server_name");
    const bool is_offered = is_added && chat_.tools.aliases().contains(name);
    return fmt::format("[The tool {} is {}.]", name, is_offered ? "available from now on" : "not available");
  }

  ChatBuilder& chat_;
  size_t opening_messages_;
  /// The state of the current turn.
  std::string place_;
  ChatMessage message_;
  bool has_results_ = false;
  std::string_view separator_;
};

void read_anthropic_choice(const Json& choice, const ToolSet& tools, Generation& generation) {
  generation.parallel_tool_calls = !flag_at(choice, "disable_parallel_tool_use");
  const Json type = choice.at("type");
  if (type.as_string() == "tool") {
    generation.tool_choice = tools.force(choice.at("name"));
  } else if (type.as_string() == "any") {
    generation.tool_choice = {ToolChoice::Mode::required};
  } else if (type.as_string() == "none") {
    generation.tool_choice = {ToolChoice::Mode::none};
  } else if (type.as_string() != "auto") {
    throw type.invalid(fmt::format("must be auto, any, tool or none, not {}", in_quotes(type.as_string())));
  }
}

void read_anthropic_generation(const Json& body, const ToolSet& tools, ApiRequest& request) {
  Generation& generation = request.calls.front().generation;
  if (const auto tokens = body.find("max_tokens")) {
    request.is_cache_warmup = tokens->as_uint32() == 0;
    generation.max_tokens = std::max(tokens->as_uint32(), 1U);
  }
  generation.stop = read_stops(body.find("stop_sequences"));
  if (const auto choice = body.find("tool_choice")) read_anthropic_choice(*choice, tools, generation);
  const auto format = body.find("output_config")
                          .and_then([](const Json& config) { return config.find("format"); })
                          .or_else([&] { return body.find("output_format"); });
  if (format) generation.response_schema = read_response_schema(*format);
}

/// A final assistant's message is the start of the reply. An empty one asks for nothing, and one with calls
/// can be counted though not continued.
void read_prefill(Purpose purpose, ChatBuilder& chat) {
  const ChatMessage& last = chat.messages.back();
  if (last.content.empty() && last.reasoning.empty() && last.tool_calls.empty() && chat.messages.size() > 1) {
    chat.messages.pop_back();
    chat.places.pop_back();
  } else {
    chat.continue_final_message = purpose == Purpose::reply || last.tool_calls.empty();
  }
}

}  // namespace

void read_messages_request(const Json& body, const ReadOptions& options, ApiRequest& request) {
  refuse_unsupported(body, {{"compaction"}, {"thread"}});
  if (const auto metadata = body.find("metadata")) request.user = text_at(*metadata, "user_id");
  // On resuming, Claude Code drops the reasoning of replies from another model than the one that it asks for.
  request.reply_model = text_at(body, "model");

  ChatBuilder chat(options.media, request);
  chat.leave_out(body, {{"container"}, {"context_management", R"({"edits":[]})"}, {"mcp_servers", "[]"}});
  if (const auto config = body.find("output_config")) chat.effort = text_at(*config, "effort");
  if (const auto thinking = body.find("thinking")) {
    chat.enable_thinking = thinking->at("type").as_string() != "disabled";
    if (const auto budget = thinking->find("budget_tokens")) chat.thinking_budget = budget->as_uint32();
  }
  for (const Json& tool : items_at(body, "tools")) add_anthropic_tool(tool, chat);
  if (const auto system = body.find("system"))
    chat.add({.role = Role::system, .content = chat.content.text_of(*system)}, "system");

  const std::vector<Json> turns = body.at("messages").items();
  const auto is_user_turn = [](const Json& turn) { return turn.at("role").as_string() == "user"; };
  const auto last_user_turn = std::ranges::find_last_if(turns, is_user_turn).begin();
  TurnReader reader(chat);
  for (auto turn = turns.begin(); turn != turns.end(); ++turn)
    reader.read(*turn, fmt::format("messages[{}]", turn - turns.begin()),
                last_user_turn != turns.end() && turn < last_user_turn);
  if (turns.empty() || chat.messages.empty()) throw body.at("messages").invalid("must not be empty");
  if (chat.messages.back().role == Role::assistant) read_prefill(options.purpose, chat);

  // Engines turn thinking on if any effort is set.
  if (chat.enable_thinking == false) chat.effort.clear();
  read_anthropic_generation(body, chat.tools, request);
  std::move(chat).finish(body);
}

}  // namespace reprise

#include <fmt/format.h>

#include <map>
#include <set>

#include "apps/gateway/chat_builder.hpp"
#include "apps/gateway/request_readers.hpp"
#include "schema/json_writer.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// Reads tools into a set, and lists those that the model is offered, as a response repeats them.
class ResponsesTools {
 public:
  explicit ResponsesTools(ToolSet& tools) : tools_(tools) {}

  std::string read(const std::vector<Json>& tools) {
    offered_.array([&] {
      for (const Json& tool : tools)
        tool.at("type").as_string() == "namespace" ? read_namespace(tool) : read_tool(tool, {});
    });
    return offered_.take();
  }

 private:
  void read_namespace(const Json& group) {
    const std::string_view name = group.at("name").as_string();
    if (name.size() > limits::tool_namespace_bytes)
      throw group.at("name").invalid(
          fmt::format("must be at most {} bytes long", limits::tool_namespace_bytes));
    offered_.object([&] {
      offered_.field("type", "namespace");
      offered_.field("name", name);
      offered_.field("description", view_at(group, "description"));
      offered_.key("tools").array([&] {
        for (const Json& tool : group.at("tools").items()) read_tool(tool, name);
      });
    });
  }

  void read_tool(const Json& tool, std::string_view name_space) {
    const Json type = tool.at("type");
    const std::string_view kind = type.as_string();
    // Codex lists these unasked, and does without them.
    if (kind.starts_with("web_search") || kind == "image_generation" || kind == "tool_search") return;
    if (kind == "function") {
      tools_.add_function(tool, "parameters", name_space);
    } else if (kind == "custom") {
      tools_.add_custom(tool, name_space);
    } else {
      throw type.invalid(
          fmt::format("is {}, but only function, custom and namespace tools are supported", in_quotes(kind)));
    }
    offered_.raw(tool.dump());
  }

  ToolSet& tools_;
  JsonWriter offered_;
};

/// Reads input items as messages. The reasoning, the text and the calls of one reply are items of their own.
class ResponsesInput {
 public:
  ResponsesInput(ChatBuilder& chat, Media media) : chat_(chat), media_(media) {}

  void read(const Json& item, size_t index) {
    static const std::set<std::string_view> skipped{"web_search_call", "tool_search_call"};
    place_ = fmt::format("input[{}]", index);
    const std::string_view type = view_at(item, "type");
    if (type.empty() || type == "message") {
      read_message(item);
    } else if (type == "agent_message") {
      add({.role = Role::user}, item.at("content"));
    } else if (type == "reasoning") {
      read_reasoning(item);
    } else if (type == "function_call") {
      add_call(item, read_arguments(item.find("arguments")));
    } else if (type == "custom_tool_call") {
      add_call(item, wrap_custom_input(item.at("input").as_string()));
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      add({.role = Role::tool, .tool_call_id = text_at(item, "call_id")}, item.at("output"));
    } else if (type == "additional_tools" || type == "tool_search_output") {
      ResponsesTools(chat_.tools).read(items_at(item, "tools"));
    } else if (!skipped.contains(type)) {
      throw item.invalid(fmt::format("has the type {}, which is not supported", in_quotes(type)));
    }
  }

 private:
  void add(ChatMessage message, const Json& content) {
    read_content(content, media_, message);
    chat_.add(std::move(message), place_);
  }

  void read_message(const Json& item) {
    const Role role = read_role(item.at("role"));
    if (role != Role::assistant) return add({.role = role}, item.at("content"));
    const ChatMessage* last = open_reply();
    if (last != nullptr && !last->content.empty() && last->tool_calls.empty()) begin_reply();
    std::string& content = reply().content;
    content.append(content.empty() ? "" : "\n").append(read_text(item.at("content")));
  }

  void read_reasoning(const Json& item) {
    std::string text = item.find("content").transform(read_text).value_or("");
    if (text.empty()) text = item.find("summary").transform(read_text).value_or("");
    if (!text.empty()) reply().reasoning += text;
  }

  void add_call(const Json& item, std::string arguments) {
    std::string name = chat_.tools.plain_name(view_at(item, "namespace"), item.at("name").as_string());
    reply().tool_calls.push_back({text_at(item, "call_id"), std::move(name), std::move(arguments)});
  }

  ChatMessage* open_reply() {
    const bool is_open = !chat_.messages.empty() && chat_.messages.back().role == Role::assistant;
    return is_open ? &chat_.messages.back() : nullptr;
  }

  void begin_reply() { chat_.add({.role = Role::assistant}, place_); }

  ChatMessage& reply() {
    if (open_reply() == nullptr) begin_reply();
    return chat_.messages.back();
  }

  ChatBuilder& chat_;
  Media media_;
  std::string place_;
};

ToolChoice read_responses_choice(const Json& choice, const ToolSet& tools) {
  if (choice.is(Json::Type::string)) return {read_tool_mode(choice)};
  const Json type = choice.at("type");
  if (type.as_string() != "function" && type.as_string() != "custom") {
    throw type.invalid(
        fmt::format("is {}, but only function and custom are supported", in_quotes(type.as_string())));
  }
  return tools.force(choice.at("name"), view_at(choice, "namespace"));
}

void read_responses_generation(const Json& body, const ToolSet& tools, Generation& generation) {
  if (const auto tokens = body.find("max_output_tokens")) generation.max_tokens = tokens->as_uint32(1);
  generation.stop = read_stops(body.find("stop"));
  if (const auto choice = body.find("tool_choice"))
    generation.tool_choice = read_responses_choice(*choice, tools);
  if (const auto flag = body.find("parallel_tool_calls")) generation.parallel_tool_calls = flag->as_bool();
  if (const auto format = body.find("text").and_then([](const Json& text) { return text.find("format"); }))
    generation.response_schema = read_response_schema(*format);
}

void refuse_hosted_features(const Json& body) {
  refuse_unsupported(body, {{"background", "false"},
                            {"context_management", "[]"},
                            {"conversation"},
                            {"moderation"},
                            {"prompt"},
                            {"top_logprobs", "0"},
                            {"truncation", R"("disabled")"}});
  if (const auto options = body.find("prompt_cache_options"))
    refuse_unsupported(*options, {{"prewarm", "false"}});
  for (const Json& extra : items_at(body, "include")) {
    if (extra.as_string() == "message.output_text.logprobs")
      throw extra.invalid("asks for logprobs, which only Chat Completions and Completions give");
  }
}

void note_repeated_fields(const Json& body, ResponsesDetails& details) {
  static const std::map<std::string, std::string> absent_values{{"instructions", "null"},
                                                                {"max_output_tokens", "null"},
                                                                {"metadata", "{}"},
                                                                {"parallel_tool_calls", "true"},
                                                                {"previous_response_id", "null"},
                                                                {"prompt_cache_key", "null"},
                                                                {"temperature", "null"},
                                                                {"text", R"({"format":{"type":"text"}})"},
                                                                {"tool_choice", R"("auto")"},
                                                                {"top_p", "null"}};
  for (const auto& [key, absent] : absent_values)
    details.repeated.emplace_back(key, body.find(key).transform(&Json::dump).value_or(absent));
}

}  // namespace

void read_responses_request(const Json& body, ApiRequest& request) {
  refuse_hosted_features(body);
  ResponsesDetails& details = request.responses;
  details.previous_id = text_at(body, "previous_response_id");
  details.store = body.find("store").transform(&Json::as_bool).value_or(true);

  ChatBuilder chat;
  if (const auto reasoning = body.find("reasoning")) chat.thinks = read_effort(reasoning->find("effort"));
  details.repeated.emplace_back("tools", ResponsesTools(chat.tools).read(items_at(body, "tools")));
  if (std::string instructions = text_at(body, "instructions"); !instructions.empty())
    chat.add({.role = Role::system, .content = std::move(instructions)}, "instructions");
  details.has_instructions = !chat.messages.empty();

  const auto input = details.previous_id.empty() ? body.at("input") : body.find("input");
  if (input && input->is(Json::Type::string)) {
    chat.add({.role = Role::user, .content = std::string(input->as_string())}, "input");
  } else if (input) {
    if (!input->is(Json::Type::array)) throw input->wrong_type("a string or an array of items");
    ResponsesInput reader(chat, request.media);
    for (size_t index = 0; const Json& item : input->items()) reader.read(item, index++);
  }
  if (chat.messages.empty() && details.previous_id.empty()) throw input->invalid("must not be empty");

  read_responses_generation(body, chat.tools, request.calls.front().generation);
  note_repeated_fields(body, details);
  details.tools = chat.tools.aliases();
  std::move(chat).finish(body, request);
}

}  // namespace reprise

#include "tests/apps/gateway/any_api.hpp"

#include <fmt/ranges.h>

#include "apps/gateway/api/request_fields.hpp"

namespace reprise::any_api {
namespace {

using Texts = std::vector<std::string>;

std::string literal(std::string_view text) {
  JsonWriter json;
  json.value(text);
  return json.take();
}

std::string listed(const Texts& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

std::string content_of(const std::string& text, const char* part_type, bool in_parts) {
  return in_parts ? fmt::format(R"([{{"type":"{}","text":{}}}])", part_type, literal(text)) : literal(text);
}

const char* role_of(const ChatMessage& message) {
  return std::array{"system", "user", "assistant", "tool"}.at(std::to_underlying(message.role));
}

std::string for_chat(const ChatRequest& request) {
  Texts messages;
  for (const ChatMessage& message : request.messages) {
    Texts calls;
    for (const ToolCall& call : message.tool_calls) {
      calls.push_back(
          fmt::format(R"({{"id":"{}","type":"function","function":{{"name":"{}","arguments":{}}}}})", call.id,
                      call.name, literal(call.arguments)));
    }
    messages.push_back(fmt::format(
        R"({{"role":"{}","content":{},"reasoning_content":{},"tool_calls":{},"tool_call_id":"{}"}})",
        role_of(message), content_of(message.content, "text", request.in_parts), literal(message.reasoning),
        listed(calls), message.tool_call_id));
  }
  return fmt::format(R"("messages":{},"stream_options":{{"include_usage":true}})", listed(messages));
}

std::string for_responses(const ChatRequest& request) {
  Texts items;
  for (const ChatMessage& message : request.messages) {
    const char* part_type = message.role == Role::assistant ? "output_text" : "input_text";
    const std::string content = content_of(message.content, part_type, request.in_parts);
    if (!message.reasoning.empty()) {
      items.push_back(fmt::format(R"({{"type":"reasoning","summary":[],"content":{}}})",
                                  content_of(message.reasoning, "reasoning_text", true)));
    }
    if (message.role == Role::tool) {
      items.push_back(fmt::format(R"({{"type":"function_call_output","call_id":"{}","output":{}}})",
                                  message.tool_call_id, content));
    } else if (!message.content.empty()) {
      items.push_back(fmt::format(R"({{"role":"{}","content":{}}})", role_of(message), content));
    }
    for (const ToolCall& call : message.tool_calls) {
      items.push_back(fmt::format(R"({{"type":"function_call","call_id":"{}","name":"{}","arguments":{}}})",
                                  call.id, call.name, literal(call.arguments)));
    }
  }
  return R"("input":)" + listed(items);
}

std::string blocks_of(const ChatMessage& reply) {
  Texts blocks;
  if (!reply.reasoning.empty())
    blocks.push_back(
        fmt::format(R"({{"type":"thinking","thinking":{},"signature":"x"}})", literal(reply.reasoning)));
  if (!reply.content.empty())
    blocks.push_back(fmt::format(R"({{"type":"text","text":{}}})", literal(reply.content)));
  for (const ToolCall& call : reply.tool_calls) {
    blocks.push_back(fmt::format(R"({{"type":"tool_use","id":"{}","name":"{}","input":{}}})", call.id,
                                 call.name, call.arguments));
  }
  return listed(blocks);
}

std::string for_messages(const ChatRequest& request) {
  std::string system = "null";
  Texts turns;
  for (const ChatMessage& message : request.messages) {
    const std::string content = content_of(message.content, "text", request.in_parts);
    if (message.role == Role::system && turns.empty()) {
      system = content;
    } else if (message.role == Role::tool) {
      turns.push_back(fmt::format(
          R"({{"role":"user","content":[{{"type":"tool_result","tool_use_id":"{}","content":{}}}]}})",
          message.tool_call_id, content));
    } else {
      turns.push_back(fmt::format(R"({{"role":"{}","content":{}}})", role_of(message),
                                  message.role == Role::assistant ? blocks_of(message) : content));
    }
  }
  return fmt::format(R"("system":{},"messages":{})", system, listed(turns));
}

/// The tool with the extra fields and the key order that each API's clients use.
std::string tools_for(Api api) {
  constexpr auto schema = R"({"type":"object","properties":{"a":{"type":"integer"},"b":{"type":"integer"}}})";
  if (api == Api::chat)
    return fmt::format(
        R"([{{"function":{{"description":"Adds.","name":"add","parameters":{}}},"type":"function"}}])",
        schema);
  if (api == Api::responses)
    return fmt::format(
        R"([{{"type":"function","name":"add","strict":true,"parameters":{},"description":"Adds."}}])",
        schema);
  return fmt::format(R"([{{"name":"add","description":"Adds.","input_schema":{},"defer_loading":false}}])",
                     schema);
}

void parse_chat_reply(const Json& document, ParsedReply& parsed) {
  for (const Json& choice : document.at("choices").items()) {
    const Json message = choice.find("delta") ? choice.at("delta") : choice.at("message");
    parsed.reasoning += view_at(message, "reasoning_content");
    parsed.text += view_at(message, "content");
    for (const Json& call : items_at(message, "tool_calls")) {
      if (call.find("id"))
        parsed.calls.push_back({text_at(call, "id"), text_at(call.at("function"), "name")});
      parsed.calls.back().arguments += view_at(call.at("function"), "arguments");
    }
    static const std::map<std::string_view, Finish> reasons{
        {"stop", Finish::stop}, {"length", Finish::length}, {"tool_calls", Finish::tool_calls}};
    if (const auto reason = choice.find("finish_reason")) parsed.finish = reasons.at(reason->as_string());
  }
  if (const auto usage = document.find("usage")) {
    parsed.prompt_tokens = usage->at("prompt_tokens").as_int();
    parsed.cached_tokens = usage->at("prompt_tokens_details").at("cached_tokens").as_int();
  }
}

void parse_item(const Json& item, ParsedReply& parsed) {
  const std::string_view type = view_at(item, "type");
  if (type == "function_call") {
    parsed.calls.push_back({text_at(item, "call_id"), text_at(item, "name"), text_at(item, "arguments")});
  } else {
    for (const Json& part : item.at("content").items())
      (type == "message" ? parsed.text : parsed.reasoning) += view_at(part, "text");
  }
}

void parse_responses_reply(const Json& document, ParsedReply& parsed) {
  const std::string_view type = view_at(document, "type");
  if (type == "response.output_item.added") parse_item(document.at("item"), parsed);
  if (type == "response.reasoning_text.delta") parsed.reasoning += view_at(document, "delta");
  if (type == "response.output_text.delta") parsed.text += view_at(document, "delta");
  if (type == "response.function_call_arguments.delta")
    parsed.calls.back().arguments += view_at(document, "delta");
  for (const Json& item : items_at(document, "output")) parse_item(item, parsed);

  const Json response = document.find("response").value_or(document);
  if (const auto usage = response.find("usage")) {
    parsed.finish = parsed.calls.empty() ? Finish::stop : Finish::tool_calls;
    if (view_at(response, "status") == "incomplete") parsed.finish = Finish::length;
    parsed.prompt_tokens = usage->at("input_tokens").as_int();
    parsed.cached_tokens = usage->at("input_tokens_details").at("cached_tokens").as_int();
    parsed.worker = text_at(response.at("reprise"), "worker");
  }
}

/// `piece` is a block, or a delta of one.
void parse_block(const Json& piece, bool is_whole, ParsedReply& parsed) {
  parsed.reasoning += view_at(piece, "thinking");
  parsed.text += view_at(piece, "text");
  if (const auto input = piece.find("input"))
    parsed.calls.push_back({text_at(piece, "id"), text_at(piece, "name"), is_whole ? input->dump() : ""});
  if (piece.find("partial_json")) parsed.calls.back().arguments += view_at(piece, "partial_json");
}

void parse_messages_reply(const Json& document, ParsedReply& parsed) {
  for (const Json& block : items_at(document, "content")) parse_block(block, true, parsed);
  for (const char* key : {"content_block", "delta"}) {
    if (const auto piece = document.find(key)) parse_block(*piece, false, parsed);
  }
  if (const auto usage = document.find("usage")) {
    static const std::map<std::string_view, Finish> reasons{{"end_turn", Finish::stop},
                                                            {"stop_sequence", Finish::stop},
                                                            {"max_tokens", Finish::length},
                                                            {"tool_use", Finish::tool_calls}};
    parsed.finish = reasons.at(view_at(document.find("delta").value_or(document), "stop_reason"));
    parsed.cached_tokens = usage->at("cache_read_input_tokens").as_int();
    parsed.prompt_tokens = usage->at("input_tokens").as_int() + parsed.cached_tokens +
                           usage->at("cache_creation_input_tokens").as_int();
  }
}

ServerShape with_script(ServerShape shape, const std::shared_ptr<std::deque<char>>& script) {
  shape.engine.script = [script](uint32_t /*position*/) -> Token {
    if (script->empty()) return toy::end_of_message;
    const auto byte = static_cast<unsigned char>(script->front());
    script->pop_front();
    return byte;
  };
  return shape;
}

}  // namespace

std::string path_of(Api api) {
  return api == Api::chat ? "/v1/chat/completions" : api == Api::responses ? "/v1/responses" : "/v1/messages";
}

std::string body_of(Api api, const ChatRequest& request, bool stream) {
  const auto conversation = api == Api::chat        ? for_chat
                            : api == Api::responses ? for_responses
                                                    : for_messages;
  return fmt::format(R"({{{},"tools":{},"{}":{},"{}":[{}],"temperature":0,"stream":{}{}}})",
                     conversation(request), request.has_tools ? tools_for(api) : "[]",
                     api == Api::responses ? "max_output_tokens" : "max_tokens", request.max_tokens,
                     api == Api::messages ? "stop_sequences" : "stop", literal(request.stop), stream,
                     request.more);
}

ParsedReply parse_reply(Api api, const FakeClient& client) {
  EXPECT_TRUE(client.succeeded()) << client.body;
  const auto read = api == Api::chat        ? parse_chat_reply
                    : api == Api::responses ? parse_responses_reply
                                            : parse_messages_reply;
  ParsedReply parsed;
  for (const JsonDocument& document : client.documents) {
    read(document.root(), parsed);
    if (const auto ours = document.root().find("reprise")) parsed.worker = text_at(*ours, "worker");
  }
  return parsed;
}

ScriptedServer::ScriptedServer(ServerShape shape, const std::shared_ptr<std::deque<char>>& script)
    : SimulatedServer(with_script(std::move(shape), script)), script_(script) {}

}  // namespace reprise::any_api

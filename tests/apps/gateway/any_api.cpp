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

std::string for_chat(const Ask& ask) {
  Texts messages;
  for (const ChatMessage& message : ask.messages) {
    Texts calls;
    for (const ToolCall& call : message.tool_calls) {
      calls.push_back(
          fmt::format(R"({{"id":"{}","type":"function","function":{{"name":"{}","arguments":{}}}}})", call.id,
                      call.name, literal(call.arguments)));
    }
    messages.push_back(fmt::format(
        R"({{"role":"{}","content":{},"reasoning_content":{},"tool_calls":{},"tool_call_id":"{}"}})",
        role_of(message), content_of(message.content, "text", ask.in_parts), literal(message.reasoning),
        listed(calls), message.tool_call_id));
  }
  return fmt::format(R"("messages":{},"stream_options":{{"include_usage":true}})", listed(messages));
}

std::string for_responses(const Ask& ask) {
  Texts items;
  for (const ChatMessage& message : ask.messages) {
    const char* part_type = message.role == Role::assistant ? "output_text" : "input_text";
    const std::string content = content_of(message.content, part_type, ask.in_parts);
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

std::string for_messages(const Ask& ask) {
  std::string system = "null";
  Texts turns;
  for (const ChatMessage& message : ask.messages) {
    const std::string content = content_of(message.content, "text", ask.in_parts);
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

/// With what each API's clients attach to a tool, and in their own order.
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

void hear_chat(const Json& document, Heard& heard) {
  for (const Json& choice : document.at("choices").items()) {
    const Json message = choice.find("delta") ? choice.at("delta") : choice.at("message");
    heard.reasoning += view_at(message, "reasoning_content");
    heard.text += view_at(message, "content");
    for (const Json& call : items_at(message, "tool_calls")) {
      if (call.find("id")) heard.calls.push_back({text_at(call, "id"), text_at(call.at("function"), "name")});
      heard.calls.back().arguments += view_at(call.at("function"), "arguments");
    }
    static const std::map<std::string_view, Finish> reasons{
        {"stop", Finish::stop}, {"length", Finish::length}, {"tool_calls", Finish::tool_calls}};
    if (const auto reason = choice.find("finish_reason")) heard.finish = reasons.at(reason->as_string());
  }
  if (const auto usage = document.find("usage")) {
    heard.prompt_tokens = usage->at("prompt_tokens").as_int();
    heard.cached_tokens = usage->at("prompt_tokens_details").at("cached_tokens").as_int();
  }
}

void hear_item(const Json& item, Heard& heard) {
  const std::string_view type = view_at(item, "type");
  if (type == "function_call") {
    heard.calls.push_back({text_at(item, "call_id"), text_at(item, "name"), text_at(item, "arguments")});
  } else {
    for (const Json& part : item.at("content").items())
      (type == "message" ? heard.text : heard.reasoning) += view_at(part, "text");
  }
}

void hear_responses(const Json& document, Heard& heard) {
  const std::string_view type = view_at(document, "type");
  if (type == "response.output_item.added") hear_item(document.at("item"), heard);
  if (type == "response.reasoning_text.delta") heard.reasoning += view_at(document, "delta");
  if (type == "response.output_text.delta") heard.text += view_at(document, "delta");
  if (type == "response.function_call_arguments.delta")
    heard.calls.back().arguments += view_at(document, "delta");
  for (const Json& item : items_at(document, "output")) hear_item(item, heard);

  const Json response = document.find("response").value_or(document);
  if (const auto usage = response.find("usage")) {
    heard.finish = heard.calls.empty() ? Finish::stop : Finish::tool_calls;
    if (view_at(response, "status") == "incomplete") heard.finish = Finish::length;
    heard.prompt_tokens = usage->at("input_tokens").as_int();
    heard.cached_tokens = usage->at("input_tokens_details").at("cached_tokens").as_int();
    heard.worker = text_at(response.at("reprise"), "worker");
  }
}

/// `piece` is a block, or a delta of one.
void hear_block(const Json& piece, bool is_whole, Heard& heard) {
  heard.reasoning += view_at(piece, "thinking");
  heard.text += view_at(piece, "text");
  if (const auto input = piece.find("input"))
    heard.calls.push_back({text_at(piece, "id"), text_at(piece, "name"), is_whole ? input->dump() : ""});
  if (piece.find("partial_json")) heard.calls.back().arguments += view_at(piece, "partial_json");
}

void hear_messages(const Json& document, Heard& heard) {
  for (const Json& block : items_at(document, "content")) hear_block(block, true, heard);
  for (const char* key : {"content_block", "delta"}) {
    if (const auto piece = document.find(key)) hear_block(*piece, false, heard);
  }
  if (const auto usage = document.find("usage")) {
    static const std::map<std::string_view, Finish> reasons{{"end_turn", Finish::stop},
                                                            {"stop_sequence", Finish::stop},
                                                            {"max_tokens", Finish::length},
                                                            {"tool_use", Finish::tool_calls}};
    heard.finish = reasons.at(view_at(document.find("delta").value_or(document), "stop_reason"));
    heard.cached_tokens = usage->at("cache_read_input_tokens").as_int();
    heard.prompt_tokens = usage->at("input_tokens").as_int() + heard.cached_tokens +
                          usage->at("cache_creation_input_tokens").as_int();
  }
}

ServerShape reading_from(ServerShape shape, const std::shared_ptr<std::deque<char>>& script) {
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

std::string body_of(Api api, const Ask& ask, bool stream) {
  const auto conversation = api == Api::chat        ? for_chat
                            : api == Api::responses ? for_responses
                                                    : for_messages;
  return fmt::format(R"({{{},"tools":{},"{}":{},"{}":[{}],"temperature":0,"stream":{}{}}})",
                     conversation(ask), ask.has_tools ? tools_for(api) : "[]",
                     api == Api::responses ? "max_output_tokens" : "max_tokens", ask.max_tokens,
                     api == Api::messages ? "stop_sequences" : "stop", literal(ask.stop), stream, ask.more);
}

Heard hear(Api api, const FakeClient& client) {
  EXPECT_TRUE(client.succeeded()) << client.body;
  const auto read = api == Api::chat ? hear_chat : api == Api::responses ? hear_responses : hear_messages;
  Heard heard;
  for (const JsonDocument& document : client.documents) {
    read(document.root(), heard);
    if (const auto ours = document.root().find("reprise")) heard.worker = text_at(*ours, "worker");
  }
  return heard;
}

ScriptedServer::ScriptedServer(ServerShape shape, const std::shared_ptr<std::deque<char>>& script)
    : SimulatedServer(reading_from(std::move(shape), script)), script_(script) {}

}  // namespace reprise::any_api

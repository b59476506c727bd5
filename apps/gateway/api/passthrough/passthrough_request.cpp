#include "apps/gateway/api/passthrough/passthrough_request.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/session/backends/upstream/chat_body.hpp"
#include "apps/gateway/api/chat_builder.hpp"
#include "apps/gateway/api/passthrough/message_normalizer.hpp"
#include "apps/gateway/api/request_fields.hpp"
#include "apps/gateway/api/request_readers.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

/// A string as it is, and anything else as JSON.
std::string string_or_json(const Json& object, std::string_view key) {
  const auto value = object.is(Json::Type::object) ? object.find(key) : std::nullopt;
  if (!value) return {};
  return value->is(Json::Type::string) ? std::string(value->as_string()) : value->dump();
}

ChatMessage read_message_leniently(const Json& message, ContentReader& reader) {
  const std::string_view role = message.at("role").as_string();
  ChatMessage read{.role = role == "assistant" ? Role::assistant
                           : role == "tool"    ? Role::tool
                                               : Role::user,
                   .name = string_or_json(message, "name"),
                   .reasoning = string_or_json(message, "reasoning_content"),
                   .tool_call_id = string_or_json(message, "tool_call_id")};
  if (role == "system" || role == "developer") read.role = Role::system;
  if (read.reasoning.empty()) read.reasoning = string_or_json(message, "reasoning");
  if (const auto content = message.find("content")) reader.read(*content, read);
  for (const Json& call : items_at(message, "tool_calls")) {
    const Json function = call.find("function").value_or(call);
    read.tool_calls.push_back({string_or_json(call, "id"), string_or_json(function, "name"),
                               string_or_json(function, "arguments")});
  }
  return read;
}

void read_chat_leniently(const Json& body, ApiRequest& request) {
  Chat chat{.tools = items_at(body, "tools").empty() ? "" : body.at("tools").dump(),
            .variables = string_or_json(body, "chat_template_kwargs")};
  if (const auto flag = body.find("add_generation_prompt")) chat.add_generation_prompt = flag->as_bool();
  // llama-server also takes a string.
  chat.continue_final_message = string_or_json(body, "continue_final_message") == "true";
  const std::vector<Json> messages = body.at("messages").items();
  if (messages.empty()) throw body.at("messages").invalid("must not be empty");
  check_count(messages.size(), "messages");
  ContentReader reader(Media::hashed, request.left_out);
  chat.messages.reserve(messages.size());
  for (const Json& message : messages) {
    request.places.push_back(fmt::format("messages[{}]", chat.messages.size()));
    chat.messages.push_back(read_message_leniently(message, reader));
  }
  check_calls(chat.messages);
  request.calls.front().prompt = std::move(chat);
}

bool has_member(const Json& object, std::string_view key) {
  return std::ranges::contains(object.members(), key, &std::pair<std::string_view, Json>::first);
}

/// The tool that `tool_choice` names, if the engines do not support naming one.
std::optional<std::string_view> unsupported_named_tool(const Json& body, const EngineFeatures& features) {
  const auto choice = body.find("tool_choice");
  if (features.takes_named_tool || !choice || !choice->is(Json::Type::object) || !choice->find("function"))
    return {};
  return choice->at("function").at("name").as_string();
}

std::string rewritten_body(const Json& body, const NamedModel& target, bool drops_stream_options,
                           ApiRequest& request) {
  const EngineFeatures& features = target.model->upstream->features;
  const auto named_tool = unsupported_named_tool(body, features);
  JsonWriter json;
  json.object([&] {
    json.field("model", target.name());
    for (const auto& [key, value] : body.members()) {
      if (key == "model" || key == "cache_salt" || (key == "stream_options" && drops_stream_options))
        continue;
      json.key(key);
      if (key == "messages" && request.api == Api::chat) {
        write_normalized(json, value, features, request.left_out);
      } else if (key == "tools" && named_tool) {
        json.raw(only_tool(value, *named_tool));
      } else {
        json.raw(key == "tool_choice" && named_tool ? R"("required")" : value.dump());
      }
    }
  });
  return json.take();
}

/// Sets the body to forward, without its closing brace, and the fields to append to it.
void prepare_body(const Json& body, std::string text, const NamedModel& target, ApiRequest& request) {
  const EngineFeatures& features = target.model->upstream->features;
  const bool needs_usage = request.stream && !request.include_usage;
  // `model` must come first for an adapter, so that the upstream actor can replace it with the engine's name.
  if (view_at(body, "model") != target.name() || !target.adapter.empty() || has_member(body, "cache_salt") ||
      (needs_usage && has_member(body, "stream_options")) || unsupported_named_tool(body, features) ||
      (request.api == Api::chat && needs_normalizing(body.at("messages"), features))) {
    text = rewritten_body(body, target, needs_usage, request);
  }
  text.resize(text.rfind('}'));
  text.erase(0, text.find('{'));

  Forwarding& forwarding = request.calls.front().forwarding;
  forwarding.body = std::make_shared<std::string>(std::move(text));
  if (!needs_usage) return;
  JsonWriter options;
  options.object([&] {
    if (const auto given = body.find("stream_options")) options.members(*given, {"include_usage"});
    options.field("include_usage", true);
  });
  forwarding.fields = R"(,"stream_options":)" + options.text();
}

}  // namespace

ApiRequest read_passthrough_request(Api api, const Json& body, std::string text, const NamedModel& target) {
  ApiRequest request{.api = api, .calls = {{}}, .user = read_user(body), .stream = flag_at(body, "stream")};
  if (const auto options = body.find("stream_options"))
    request.include_usage = flag_at(*options, "include_usage");
  Call& call = request.calls.front();
  call.cache_salt = text_at(body, "cache_salt");
  call.forwarding = {
      .is_passthrough = true, .streams = request.stream, .has_slot_id = has_member(body, "id_slot")};
  for (const char* key : {"max_tokens", "max_completion_tokens"}) {
    // llama-server takes -1 for no limit.
    if (const auto tokens = body.find(key); tokens && tokens->as_int() > 0)
      call.generation.max_tokens = static_cast<uint32_t>(std::min<int64_t>(tokens->as_int(), UINT32_MAX));
  }
  if (api == Api::chat) {
    read_chat_leniently(body, request);
  } else {
    call.prompt = std::move(read_prompts(body.at("prompt")).front());
  }
  prepare_body(body, std::move(text), target, request);
  return request;
}

std::string sampling_fields(const Json& body) {
  std::string fields;
  for (const char* key : {"temperature", "top_p", "top_k", "min_p", "repetition_penalty", "seed"}) {
    if (const auto value = body.find(key)) fields += fmt::format(R"(,"{}":{})", key, value->dump());
  }
  return fields;
}

}  // namespace reprise

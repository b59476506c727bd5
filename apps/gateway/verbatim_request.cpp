#include "apps/gateway/verbatim_request.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "apps/gateway/request_fields.hpp"
#include "apps/gateway/request_readers.hpp"
#include "schema/json_writer.hpp"

#include "apps/gateway/chat_builder.hpp"

namespace reprise {
namespace {

/// A string as it is, and anything else as JSON.
std::string loose_text(const Json& object, std::string_view key) {
  const auto value = object.is(Json::Type::object) ? object.find(key) : std::nullopt;
  if (!value) return {};
  return value->is(Json::Type::string) ? std::string(value->as_string()) : value->dump();
}

ChatMessage sketch_message(const Json& message) {
  const std::string_view role = message.at("role").as_string();
  ChatMessage read{.role = role == "assistant" ? Role::assistant
                           : role == "tool"    ? Role::tool
                                               : Role::user,
                   .name = loose_text(message, "name"),
                   .reasoning = loose_text(message, "reasoning_content"),
                   .tool_call_id = loose_text(message, "tool_call_id")};
  if (role == "system" || role == "developer") read.role = Role::system;
  if (read.reasoning.empty()) read.reasoning = loose_text(message, "reasoning");
  if (const auto content = message.find("content")) read_content(*content, Media::noted, read);
  for (const Json& call : items_at(message, "tool_calls")) {
    const Json function = call.find("function").value_or(call);
    read.tool_calls.push_back(
        {loose_text(call, "id"), loose_text(function, "name"), loose_text(function, "arguments")});
  }
  return read;
}

void sketch_chat(const Json& body, ApiRequest& request) {
  Chat chat{.tools = items_at(body, "tools").empty() ? "" : body.at("tools").dump(),
            .variables = loose_text(body, "chat_template_kwargs")};
  if (const auto flag = body.find("add_generation_prompt")) chat.add_generation_prompt = flag->as_bool();
  const std::vector<Json> messages = body.at("messages").items();
  if (messages.empty()) throw body.at("messages").invalid("must not be empty");
  check_count(messages.size(), "messages");
  chat.messages.reserve(messages.size());
  for (const Json& message : messages) {
    request.places.push_back(fmt::format("messages[{}]", chat.messages.size()));
    chat.messages.push_back(sketch_message(message));
  }
  check_calls(chat.messages);
  request.calls.front().prompt = std::move(chat);
}

/// The role that a message is to go upstream with, if not its own. Given a developer message that its
/// template does not know, vLLM gathers all system messages at the top, which changes the whole prompt.
std::optional<std::string_view> mended_role(const Json& message, size_t index, const UpstreamPool& pool) {
  const std::string_view role = message.at("role").as_string();
  if (role != "system" && role != "developer") return std::nullopt;
  const std::string_view wanted = index == 0 || pool.takes_late_system ? "system" : "user";
  return wanted == role ? std::nullopt : std::optional(wanted);
}

bool has_roles_to_mend(const Json& body, const UpstreamPool& pool) {
  size_t index = 0;
  return std::ranges::any_of(items_at(body, "messages"), [&](const Json& message) {
    return mended_role(message, index++, pool).has_value();
  });
}

void write_members(JsonWriter& json, const Json& object, std::initializer_list<std::string_view> left_out) {
  for (const auto& [key, value] : object.members()) {
    if (!std::ranges::contains(left_out, key)) json.key(key).raw(value.dump());
  }
}

void write_mended_messages(JsonWriter& json, const Json& messages, const UpstreamPool& pool) {
  for (size_t index = 0; const Json& message : messages.items()) {
    const std::optional<std::string_view> role = mended_role(message, index++, pool);
    if (!role) {
      json.raw(message.dump());
      continue;
    }
    json.object([&] {
      json.field("role", *role);
      write_members(json, message, {"role"});
    });
  }
}

bool has_member(const Json& object, std::string_view key) {
  return std::ranges::contains(object.members(), key, &std::pair<std::string_view, Json>::first);
}

/// Leaves the body's object open, and says what is to follow it.
void prepare_body(const Json& body, std::string text, const NamedModel& target, ApiRequest& request) {
  const UpstreamPool& pool = *target.model->upstream;
  const bool needs_usage = request.stream && !request.include_usage;
  const bool is_rewritten = view_at(body, "model") != target.name() || has_member(body, "cache_salt") ||
                            (needs_usage && has_member(body, "stream_options")) ||
                            (request.api == Api::chat && has_roles_to_mend(body, pool));
  if (is_rewritten) {
    JsonWriter json;
    json.object([&] {
      json.field("model", target.name());
      write_members(json, body,
                    {"model", "cache_salt", needs_usage ? "stream_options" : "model",
                     request.api == Api::chat ? "messages" : "model"});
      if (request.api == Api::chat)
        json.key("messages").array([&] { write_mended_messages(json, body.at("messages"), pool); });
    });
    text = json.take();
  }
  text.resize(text.rfind('}'));
  text.erase(0, text.find('{'));

  Forwarding& forwarding = request.calls.front().forwarding;
  forwarding.body = std::make_shared<std::string>(std::move(text));
  if (!needs_usage) return;
  JsonWriter options;
  options.object([&] {
    if (const auto given = body.find("stream_options")) write_members(options, *given, {"include_usage"});
    options.field("include_usage", true);
  });
  forwarding.fields = R"(,"stream_options":)" + options.text();
}

}  // namespace

ApiRequest read_verbatim_request(Api api, const Json& body, std::string text, const NamedModel& target) {
  ApiRequest request{.api = api, .calls = {{}}, .user = read_user(body), .stream = flag_at(body, "stream")};
  if (const auto options = body.find("stream_options"))
    request.include_usage = flag_at(*options, "include_usage");
  Call& call = request.calls.front();
  call.cache_salt = text_at(body, "cache_salt");
  call.forwarding = {
      .is_verbatim = true, .streams = request.stream, .names_a_slot = has_member(body, "id_slot")};
  for (const char* key : {"max_tokens", "max_completion_tokens"}) {
    // llama-server takes -1 for no limit.
    if (const auto tokens = body.find(key); tokens && tokens->as_int() > 0)
      call.generation.max_tokens = static_cast<uint32_t>(std::min<int64_t>(tokens->as_int(), UINT32_MAX));
  }
  if (api == Api::chat) {
    sketch_chat(body, request);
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

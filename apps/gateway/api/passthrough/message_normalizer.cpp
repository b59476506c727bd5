#include "apps/gateway/api/passthrough/message_normalizer.hpp"

#include <algorithm>

#include "actors/session/backends/upstream/chat_body.hpp"
#include "apps/gateway/api/request_fields.hpp"

namespace reprise {
namespace {

std::optional<std::string> repaired_arguments_of(const Json& call) {
  const auto arguments =
      call.find("function").and_then([](const Json& function) { return function.find("arguments"); });
  return arguments && arguments->is(Json::Type::string) ? repaired_arguments(arguments->as_string())
                                                        : std::nullopt;
}

bool has_truncated_call(const Json& message) {
  return std::ranges::any_of(items_at(message, "tool_calls"),
                             [](const Json& call) { return repaired_arguments_of(call).has_value(); });
}

void write_repaired_call(JsonWriter& json, const Json& call) {
  const std::optional<std::string> arguments = repaired_arguments_of(call);
  if (!arguments) return json.raw(call.dump());
  json.object([&] {
    json.members(call, {"function"});
    json.key("function").object([&] {
      json.members(call.at("function"), {"arguments"});
      json.field("arguments", *arguments);
    });
  });
}

/// Given a developer message that its template does not know, vLLM gathers all system messages at the top,
/// which changes the whole prompt.
std::optional<std::string_view> normalized_role(const Json& message, size_t index,
                                                const EngineFeatures& features) {
  const std::string_view role = message.at("role").as_string();
  if (role != "system" && role != "developer") return std::nullopt;
  const std::string_view wanted = index == 0 || features.accepts_later_system_messages ? "system" : "user";
  return wanted == role ? std::nullopt : std::optional(wanted);
}

bool is_refused(const Json& part, const EngineFeatures& features) {
  const std::string_view type = part.is(Json::Type::object) ? view_at(part, "type") : "";
  return type == "file" || (type == "image_url" && !features.takes_images);
}

bool has_refused_part(const Json& message, const EngineFeatures& features) {
  const auto content = message.find("content");
  return content && content->is(Json::Type::array) &&
         std::ranges::any_of(content->items(), [&](const Json& part) { return is_refused(part, features); });
}

void write_as_text_part(JsonWriter& json, const Json& part, ContentReader& reader) {
  ChatMessage text;
  reader.read_part(part, text);
  json.object([&] {
    json.field("type", "text");
    json.field("text", text.content);
  });
}

void write_normalized_members(JsonWriter& json, const Json& message, size_t index,
                              const EngineFeatures& features, ContentReader& reader) {
  const std::optional<std::string_view> role = normalized_role(message, index, features);
  const bool rewrites_parts = has_refused_part(message, features);
  for (const auto& [key, value] : message.members()) {
    json.key(key);
    if (key == "role" && role) {
      json.value(*role);
    } else if (key == "content" && rewrites_parts) {
      json.array([&] {
        for (const Json& part : value.items())
          is_refused(part, features) ? write_as_text_part(json, part, reader) : json.raw(part.dump());
      });
    } else if (key == "tool_calls" && value.is(Json::Type::array)) {
      json.array([&] {
        for (const Json& call : value.items()) write_repaired_call(json, call);
      });
    } else {
      json.raw(value.dump());
    }
  }
}

}  // namespace

bool needs_normalizing(const Json& messages, const EngineFeatures& features) {
  for (size_t index = 0; const Json& message : messages.items()) {
    if (normalized_role(message, index++, features) || has_refused_part(message, features) ||
        has_truncated_call(message))
      return true;
  }
  return false;
}

void write_normalized(JsonWriter& json, const Json& messages, const EngineFeatures& features,
                      LeftOut& left_out) {
  ContentReader reader(Media::text_only, left_out);
  json.array([&] {
    for (size_t index = 0; const Json& message : messages.items())
      json.object([&] { write_normalized_members(json, message, index++, features, reader); });
  });
}

}  // namespace reprise

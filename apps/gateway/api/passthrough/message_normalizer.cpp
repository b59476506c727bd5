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

}  // namespace

/// Given a developer message that its template does not know, vLLM gathers all system messages at the top,
/// which changes the whole prompt.
std::optional<std::string_view> MessageNormalizer::normalized_role(size_t index) const {
  const std::string_view role = messages_[index].at("role").as_string();
  if (role != "system" && role != "developer") return std::nullopt;
  const std::string_view wanted = index == 0 || features_.takes_late_system ? "system" : "user";
  return wanted == role ? std::nullopt : std::optional(wanted);
}

bool MessageNormalizer::is_refused(const Json& part) const {
  const std::string_view type = part.is(Json::Type::object) ? view_at(part, "type") : "";
  return type == "file" || (type == "image_url" && !features_.takes_images);
}

bool MessageNormalizer::has_refused_part(const Json& message) const {
  const auto content = message.find("content");
  return content && content->is(Json::Type::array) &&
         std::ranges::any_of(content->items(), [&](const Json& part) { return is_refused(part); });
}

bool MessageNormalizer::has_work() const {
  for (size_t index = 0; index < messages_.size(); ++index) {
    if (normalized_role(index) || has_refused_part(messages_[index]) || has_truncated_call(messages_[index]))
      return true;
  }
  return false;
}

void MessageNormalizer::write(JsonWriter& json) {
  json.array([&] {
    for (size_t index = 0; index < messages_.size(); ++index)
      json.object([&] { write_message(json, index); });
  });
}

void MessageNormalizer::write_message(JsonWriter& json, size_t index) {
  const Json& message = messages_[index];
  const std::optional<std::string_view> role = normalized_role(index);
  const bool rewrites_parts = has_refused_part(message);
  for (const auto& [key, value] : message.members()) {
    json.key(key);
    if (key == "role" && role) {
      json.value(*role);
    } else if (key == "content" && rewrites_parts) {
      json.array(
          [&] { std::ranges::for_each(value.items(), [&](const Json& part) { write_part(json, part); }); });
    } else if (key == "tool_calls" && value.is(Json::Type::array)) {
      json.array([&] {
        std::ranges::for_each(value.items(), [&](const Json& call) { write_repaired_call(json, call); });
      });
    } else {
      json.raw(value.dump());
    }
  }
}

void MessageNormalizer::write_part(JsonWriter& json, const Json& part) {
  if (!is_refused(part)) return json.raw(part.dump());
  ChatMessage text;
  reader_.read_part(part, text);
  json.object([&] {
    json.field("type", "text");
    json.field("text", text.content);
  });
}

}  // namespace reprise

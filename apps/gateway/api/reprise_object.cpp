#include "apps/gateway/api/reprise_object.hpp"

#include "actors/text/chat/role_name.hpp"

namespace reprise {

void write_reprise_object(JsonWriter& json, const Usage& usage, CallId reply, const Places& places,
                          const LeftOut& left_out) {
  json.key("reprise").object([&] {
    json.field("call", to_string(reply));
    json.field("worker", usage.worker);
    write_cached(json, usage.cached_by_tier);
    if (usage.miss) write_miss(json, *usage.miss, place_of(*usage.miss, places));
    if (left_out.types().empty()) return;
    json.key("left_out").array([&] {
      for (const std::string& type : left_out.types()) json.value(type);
    });
  });
}

void write_miss(JsonWriter& json, const Miss& miss, std::string_view place) {
  json.key("miss").object([&] {
    json.field("reason", to_string(miss.reason));
    json.field("token", miss.token);
    if (miss.message) write_message_place(json, *miss.message, place);
    if (miss.cause != MissCause::none) json.field("culprit", to_string(miss.cause));
    json.field("missed_tokens", miss.missed_tokens);
    if (miss.across_sessions) json.field("across_sessions", true);
  });
}

void write_message_place(JsonWriter& json, const MessagePlace& message, std::string_view place) {
  json.field("message", message.index);
  json.field("role", role_name(message.role));
  if (!place.empty()) json.field("place", place);
  if (message.byte) json.field("byte", *message.byte);
}

std::string_view place_of(const Miss& miss, const Places& places) {
  if (!places || !miss.message || miss.message->index >= places->size()) return {};
  return (*places)[miss.message->index];
}

}  // namespace reprise

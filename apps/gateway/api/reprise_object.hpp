#pragma once

#include <memory>
#include <string>
#include <vector>

#include "apps/gateway/api/content.hpp"
#include "schema/call.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// As in `ApiRequest`, or null.
using Places = std::shared_ptr<const std::vector<std::string>>;

/// Writes the member `reprise`, which stands beside `usage` in the replies of every API.
void write_reprise_object(JsonWriter& json, const Usage& usage, CallId reply, const Places& places,
                          const LeftOut& left_out);

template <class Count>
void write_cached(JsonWriter& json, const ByTier<Count>& tokens) {
  json.key("cached").object([&] {
    for (const Tier tier : all_tiers) json.field(to_string(tier), tokens[tier]);
  });
}

/// Write the member `miss`, and the members of `miss` that locate a message. `place` may be empty.
void write_miss(JsonWriter& json, const Miss& miss, std::string_view place);
void write_message_place(JsonWriter& json, const MessagePlace& message, std::string_view place);

/// Where the message of a miss is in the request's body, or nothing.
std::string_view place_of(const Miss& miss, const Places& places);

}  // namespace reprise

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

/// Write its members `cached` and `miss`, and the members of `miss` that locate a message. `place` may be
/// empty.
void write_cached(JsonWriter& json, const ByTier<uint32_t>& tokens);
void write_miss(JsonWriter& json, const Miss& miss, std::string_view place);
void write_message_place(JsonWriter& json, const MessagePlace& message, std::string_view place);

/// Where the message of a miss is in the request's body, or nothing.
std::string_view place_of(const Miss& miss, const Places& places);

}  // namespace reprise

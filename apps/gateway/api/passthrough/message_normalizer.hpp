#pragma once

#include "apps/gateway/api/content.hpp"
#include "schema/upstream.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {

/// Whether engines would refuse or reorder a passthrough chat's messages, for a role, a content part, or the
/// arguments of a truncated tool call.
bool needs_normalizing(const Json& messages, const EngineFeatures& features);
/// Writes the array of all the messages, rewritten only in those places.
void write_normalized(JsonWriter& json, const Json& messages, const EngineFeatures& features,
                      LeftOut& left_out);

}  // namespace reprise

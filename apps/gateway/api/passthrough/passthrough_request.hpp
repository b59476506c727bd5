#pragma once

#include <string>

#include "apps/gateway/api/api_request.hpp"
#include "apps/gateway/api/model_finder.hpp"

namespace reprise {

/// Reads a Chat Completions or Completions request that an upstream engine will answer. It reads only what
/// routing needs, and leaves the rest for the engine to accept or refuse. `text` is the JSON of `body`, and
/// is forwarded without a copy unless a member must change.
ApiRequest read_passthrough_request(Api api, const Json& body, std::string text, const NamedModel& target);

/// The sampling fields that a Responses or Messages request sets, as `Forwarding::fields`. The engine's
/// defaults apply to the others.
std::string sampling_fields(const Json& body);

}  // namespace reprise

#pragma once

#include <string>

#include "apps/gateway/api/api_request.hpp"
#include "apps/gateway/api/model_finder.hpp"

namespace reprise {

/// Reads a request to Chat Completions or Completions that an upstream engine is to answer itself. It reads
/// only what routing needs, and leaves the rest for the engine to understand or refuse. `text` is the JSON of
/// `body`, and goes on uncopied unless one of its members must change.
ApiRequest read_verbatim_request(Api api, const Json& body, std::string text, const NamedModel& target);

/// As in `Forwarding`, for a request to Responses or Messages: the sampling fields that it has. The engine's
/// own defaults then hold for the others.
std::string sampling_fields(const Json& body);

}  // namespace reprise

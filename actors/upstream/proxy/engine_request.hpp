#pragma once

#include "actors/upstream/health/upstream_info.hpp"
#include "actors/upstream/http_client.hpp"
#include "schema/upstream.hpp"
#include "transport/bulk.hpp"

namespace reprise {

/// Builds the HTTP request for one engine, without the body's closing brace. `max_tokens` is the job's, and
/// `context_tokens` the engine's.
HttpCall engine_request(const UpstreamInfo& info, const Bulk& body, const ForwardedRequest& forwarded,
                        uint32_t max_tokens, uint32_t context_tokens);

}  // namespace reprise

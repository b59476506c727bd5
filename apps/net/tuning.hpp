#pragma once

#include <chrono>
#include <cstddef>

/// Tuning constants of the HTTP server and clients.
namespace reprise::tuning {

/// How much of a response is read before its listener has dealt with it.
inline constexpr size_t upstream_read_ahead_bytes = size_t{64} << 10;
inline constexpr std::chrono::seconds upstream_lookup_lifetime{1};
/// Under the 5 s after which uvicorn and llama-server close an idle connection.
inline constexpr std::chrono::seconds upstream_idle_lifetime{4};
/// One tenant's large bodies may take this many times the room that is left, so that there is always some for
/// another.
inline constexpr size_t http_pending_body_ratio = 2;
inline constexpr std::chrono::seconds http_upload_retry_after{1};

}  // namespace reprise::tuning

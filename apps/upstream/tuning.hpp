#pragma once

#include <chrono>

/// Tuning constants of upstream discovery and KV event sockets.
namespace reprise::tuning {

/// How often a file of upstreams is read, and a DNS name looked up.
inline constexpr std::chrono::milliseconds upstream_file_poll{250};
inline constexpr std::chrono::seconds upstream_dns_poll{2};
inline constexpr std::chrono::seconds event_replay_timeout{2};
inline constexpr std::chrono::milliseconds event_reconnect_delay{500};

}  // namespace reprise::tuning

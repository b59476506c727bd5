#pragma once

#include <string>
#include <string_view>

#include "actors/runtime/message.hpp"
#include "schema/ids.hpp"

namespace reprise {

/// An actor that others can find.
struct Member {
  /// Its type, such as `worker`.
  std::string role;
  /// Its path, such as `a/worker-0`. An actor that is restarted keeps its name and gets a new address.
  std::string name;
  /// The model that it serves, if it serves one.
  std::string model;
  Address address;
  /// For a built-in worker: a digest of the tokenizer and template that go with its weights, or 0 for any.
  uint64_t text_digest = 0;
};

/// Conversions to and from a `Joined` message.
Message joined_message(const Member& member);
Member parse_joined(const Message& message);

namespace role {
/// A vLLM process that offloads its blocks to the shards. Its name ends in their format, in hexadecimal.
inline constexpr std::string_view connector = "connector";
inline constexpr std::string_view gateway = "gateway";
/// Discovers upstream engines, and starts and drains their actors.
inline constexpr std::string_view discovery = "keeper";
inline constexpr std::string_view node = "node";
inline constexpr std::string_view session_host = "session_host";
/// A node has one once its models are loaded.
inline constexpr std::string_view supervisor = "supervisor";
/// Answers a node's readiness checks.
inline constexpr std::string_view probe = "probe";
inline constexpr std::string_view router = "router";
inline constexpr std::string_view scaler = "scaler";
inline constexpr std::string_view shard = "shard";
/// A worker that represents an upstream engine.
inline constexpr std::string_view upstream = "upstream";
inline constexpr std::string_view worker = "worker";
}  // namespace role

}  // namespace reprise

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/runtime/actor.hpp"
#include "actors/upstream/health/upstream_info.hpp"
#include "actors/upstream/http_client.hpp"
#include "actors/upstream/kv_events/event_socket.hpp"
#include "actors/upstream/tuning.hpp"

namespace reprise {

/// The configuration of one upstream engine.
struct UpstreamOptions {
  /// The URL without its scheme. Workers are named after it.
  std::string name;
  std::string url;
  std::shared_ptr<HttpClient> client;
  /// Subscribes to a rank's KV events, or throws an `Error`. Empty if it has none.
  std::function<std::unique_ptr<EventSocket>(uint32_t rank, EventSocket::Listener)> open_events;
  /// Data-parallel ranks. Each has a cache of its own, and so a worker.
  uint32_t ranks = 1;
  /// Overrides. Empty or 0 means to detect the value.
  std::string model;
  std::string tokenizer;
  uint32_t context_tokens = 0;
  uint32_t max_concurrency = 0;
  /// How long the engine may have work and show no progress.
  Duration stall_timeout = tuning::upstream_stall_timeout;
  /// The URL as it was listed, which all the addresses of one service have in common.
  std::string listed_as;
};

/// Makes the worker actor for one model on one rank of an engine. To routers it is a worker like any other;
/// with sessions and discovery it speaks upstream.capnp. It ends when it has retired and its last job is
/// done.
std::unique_ptr<Actor> make_upstream(UpstreamOptions options, UpstreamInfo info, uint32_t rank,
                                     const Address& discovery);

}  // namespace reprise

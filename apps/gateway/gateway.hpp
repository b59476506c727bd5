#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "actors/tenants/tenant_table.hpp"
#include "actors/text/text_model.hpp"
#include "apps/gateway/allowed_sites.hpp"
#include "apps/gateway/api/model_finder.hpp"
#include "apps/gateway/tuning.hpp"
#include "apps/gateway/usage/cost.hpp"
#include "apps/gateway/usage/trace_recorder.hpp"
#include "apps/net/http.hpp"

namespace reprise {

struct GatewayOptions {
  std::shared_ptr<const ModelCatalog> models;
  /// Called at start with the request handler and the precheck. Any thread may call those.
  std::function<void(HttpHandler, HttpPrecheck)> attach;
  std::shared_ptr<const Tenants> tenants = std::make_shared<Tenants>();
  /// The bearer key of the admin routes; see `Access`.
  std::string admin_key;
  bool is_beyond_loopback = false;
  AllowedSites sites;
  /// The upstreams that the cluster file lists, one list for each discovery actor.
  std::vector<std::vector<ListedUpstream>> configured_upstreams;
  /// The nodes to report as down when they are not linked.
  std::vector<std::string> expected_nodes;
  Prices prices;
  std::vector<Alias> aliases;
  /// The memory budget of idle sessions.
  size_t session_bytes = tuning::session_bytes;
  /// The memory budget of replies in progress. Stored conversations in use have a second one of this size.
  size_t budget_bytes = limits::http_budget_bytes;
  /// May be null.
  std::shared_ptr<TraceRecorder> recorder;
  /// Called in a drain: the first makes each connection close after its next response, and the second stops
  /// accepting.
  std::function<void()> shed_connections = [] {};
  std::function<void()> stop_listening = [] {};
};

/// See `Gateway`, and routes.cpp for what it serves.
std::unique_ptr<Actor> make_gateway(GatewayOptions options);

}  // namespace reprise

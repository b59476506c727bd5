#pragma once

#include <functional>
#include <memory>
#include <optional>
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
  /// Called when the gateway starts, with what to give requests to, which any thread may call.
  std::function<void(HttpHandler, HttpScreen)> attach;
  std::shared_ptr<const Tenants> tenants = std::make_shared<Tenants>();
  /// See admin.hpp. Beyond loopback, every admin route demands it, and `/metrics` takes an API key.
  std::string admin_key;
  bool is_beyond_loopback = false;
  AllowedSites sites;
  /// What the cluster file lists for each of its keepers.
  std::vector<std::vector<ListedUpstream>> expected_rosters;
  /// The nodes to report as down when they are not linked.
  std::vector<std::string> expected_nodes;
  Prices prices;
  std::vector<Alias> aliases;
  /// For the sessions that are idle.
  size_t session_bytes = tuning::session_bytes;
  /// For the replies under way, and as much for the stored conversations that are being continued.
  size_t budget_bytes = limits::http_budget_bytes;
  /// May be null.
  std::shared_ptr<TraceRecorder> recorder;
  /// For when it drains: have each connection close after its next response, and later, accept no more.
  std::function<void()> shed_connections = [] {};
  std::function<void()> stop_listening = [] {};
};

/// An actor that answers HTTP requests by making calls on sessions of its own.
std::unique_ptr<Actor> make_gateway(GatewayOptions options);

}  // namespace reprise

#pragma once

#include "actors/runtime/actor.hpp"
#include "apps/gateway/admin/cluster_view.hpp"
#include "apps/gateway/usage/recent_calls.hpp"
#include "apps/gateway/usage/usage_log.hpp"
#include "apps/net/http.hpp"

/// The bodies of `/metrics`, `/reprise/...` and `/admin/status`.
namespace reprise {

/// Renders the state of the cluster and of this gateway in Prometheus's text format.
std::string cluster_metrics(const ClusterView& cluster, size_t open_calls, size_t sessions,
                            bool has_tenants_problem);

/// The JSON bodies of the routes under `/reprise/`, which `reprise explain` reads. An unknown id or name
/// throws an `Error`, and another tenant's record throws the same one.
std::string explain_call(const UsageLog& usage_log, uint64_t tenant, std::string_view name);
std::string explain_task(const UsageLog& usage_log, uint64_t tenant, std::string_view name);
std::string explain_tasks(const UsageLog& usage_log, uint64_t tenant);

/// Summarizes the calls as a JSON object, for the dashboard and `reprise status`. Flows and sessions carry
/// names that users chose, so they appear only if `shows_names`.
std::string overview_of(const RecentCalls& calls, const Prices& prices, bool shows_names, WallTime now);

/// The part of `/admin/status` that a gateway knows without asking.
struct GatewayStatus {
  ClusterView cluster;
  std::vector<std::string> expected_nodes;
  std::string tenants_problem;
  std::string overview_json;
};

/// An actor that asks every node for its links, answers `/admin/status`, and ends.
std::unique_ptr<Actor> make_status_report(GatewayStatus status, std::unique_ptr<Responder> responder);

}  // namespace reprise

#pragma once

#include "actors/runtime/actor.hpp"
#include "apps/gateway/admin/cluster_view.hpp"
#include "apps/net/http.hpp"

namespace reprise {

/// An actor that asks every node for its links, answers `/admin/status`, and ends. `overview` is JSON.
std::unique_ptr<Actor> make_status_report(std::unique_ptr<Responder> responder, ClusterView cluster,
                                          std::vector<std::string> expected_nodes,
                                          std::string tenants_problem, std::string overview);

}  // namespace reprise

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "apps/gateway/cluster_view.hpp"
#include "apps/gateway/http.hpp"

namespace reprise {

/// The bearer key for admin routes. It is a hash of the cluster's secret, since HTTP is not encrypted and the
/// secret would let a listener join the cluster. Empty for an empty secret.
std::string admin_key_for(const std::string& secret);

/// Throws an `Error` unless `key` is absent or the request bears it. An empty key admits nobody.
void require_admin(const HttpRequest& request, const std::optional<std::string>& key);

/// An actor that asks every node for its links, answers `/admin/status`, and ends.
std::unique_ptr<Actor> make_status_report(std::unique_ptr<Responder> responder, ClusterView cluster,
                                          std::vector<std::string> expected_nodes);

}  // namespace reprise

#pragma once

#include "apps/gateway/admin/cluster_view.hpp"

namespace reprise {

/// Renders the state of the cluster and of this gateway in Prometheus's text format.
std::string cluster_metrics(const ClusterView& cluster, size_t open_calls, size_t sessions,
                            bool has_tenants_problem);

}  // namespace reprise

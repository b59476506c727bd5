#pragma once

#include "apps/gateway/admin/cluster_view.hpp"

namespace reprise {

/// The cluster's present state, and this gateway's own, in Prometheus's text format.
std::string cluster_metrics(const ClusterView& cluster, size_t open_calls, size_t sessions,
                            bool has_tenants_problem);

}  // namespace reprise

#pragma once

#include "apps/node/cluster_spec.hpp"

/// Reads the larger tables of a cluster file. Each function throws an `Error` with the file and the line.
namespace reprise {

/// The upstreams of a worker's table, if it has any.
std::optional<UpstreamSpec> read_upstreams(const Settings& table);

ScalerSpec read_scaler(const Settings& table, const std::optional<Setting>& default_model);
/// Call it for each scaler's table after the whole file has been read.
void check_scaled_nodes(const Settings& table, const ClusterSpec& cluster);

}  // namespace reprise

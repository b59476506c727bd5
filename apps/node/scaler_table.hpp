#pragma once

#include "apps/node/cluster_spec.hpp"

namespace reprise {

/// Read and check a scaler's table. Both throw an `Error` with the file and the line. Call the second after
/// the whole file has been read.
ScalerSpec read_scaler(const Settings& table, const std::optional<Setting>& default_model);
void check_scaled_nodes(const Settings& table, const ClusterSpec& cluster);

}  // namespace reprise

#pragma once

#include "apps/node/cluster_spec.hpp"

namespace reprise {

/// Both throw an `Error` with the file and the line. The second is for when the whole file has been read.
ScalerSpec read_scaler(const Settings& table, const std::optional<Setting>& default_model);
void check_scaled_nodes(const Settings& table, const ClusterSpec& cluster);

}  // namespace reprise

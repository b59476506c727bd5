#pragma once

#include "actors/scaler/scaler.hpp"
#include "apps/node/cluster_spec.hpp"
#include "apps/node/subprocess.hpp"

namespace reprise {

/// Starts one of a file's nodes in the background, here or by ssh, and waits until it is up. Thread-safe.
ProgramResult launch_node(const ClusterSpec& cluster, const NodeSpec& node, const std::string& secret);

/// Makes a scaler's start and stop actions. Each waits for its program on a thread of its own.
Provider make_provider(const ScalerSpec& scaler, const ClusterSpec& cluster, const std::string& secret);

}  // namespace reprise

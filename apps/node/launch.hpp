#pragma once

#include "actors/scaler/scaler.hpp"
#include "apps/node/cluster_spec.hpp"
#include "apps/node/subprocess.hpp"

namespace reprise {

/// The configuration that `up` writes to a node's standard input, so that neither the cluster file nor the
/// secret has to be on the node's disk, or in a command line.
struct LaunchConfig {
  static LaunchConfig decode(std::string_view bytes);
  std::string encode() const;

  /// Where the cluster file is on the machine that ran `up`. Relative paths in it start there.
  std::filesystem::path file;
  std::string text;
  std::string secret;
};

/// Starts one of a file's nodes in the background, here or by ssh, and waits until it is up. Thread-safe.
ProgramResult launch_node(const ClusterSpec& cluster, const NodeSpec& node, const std::string& secret);

/// Makes a scaler's start and stop actions. Each waits for its program on a thread of its own.
Provider make_provider(const ScalerSpec& scaler, const ClusterSpec& cluster, const std::string& secret);

}  // namespace reprise

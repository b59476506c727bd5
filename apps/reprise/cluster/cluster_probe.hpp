#pragma once

#include <functional>
#include <string>

#include "apps/node/node.hpp"

namespace reprise {

/// Blocks until `condition` is true or the deadline passes, and returns whether it became true.
bool poll_until(Time deadline, const std::function<bool()>& condition);

/// A temporary node that connects to the nodes of a cluster file, to see which are running and to stop them.
class ClusterProbe {
 public:
  enum class State {
    /// Nothing listens at its address.
    absent,
    /// No handshake: the node is frozen, unreachable or has another secret, or another program has the port.
    silent,
    running,
  };

  ClusterProbe(const ClusterSpec& cluster, const std::string& secret);

  /// The state of each of the file's nodes, in order.
  std::vector<State> probe_nodes();

  /// The nodes that a scaler's command has started, which the file knows only by name.
  std::vector<NodeSpec> replicas_of(const ScalerSpec& scaler);
  void shut_down(const NodeSpec& node);
  /// Waits while a running node loads its models. Returns false if it exits instead.
  bool await_up(const NodeSpec& node);
  /// Returns whether the node has closed its ports by the deadline.
  bool await_gone(const NodeSpec& node, Time deadline);

 private:
  std::optional<Address> member_of(const NodeSpec& node, std::string_view role);

  std::vector<NodeSpec> nodes_;
  Node own_node_;
};

}  // namespace reprise

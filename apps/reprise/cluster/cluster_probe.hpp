#pragma once

#include <functional>
#include <string>

#include "apps/node/node.hpp"

namespace reprise {

/// For commands, which may block: says whether `holds` came true by the deadline.
bool poll_until(Time deadline, const std::function<bool()>& holds);

/// A command's own link to the nodes of a cluster file, to see which are running and to stop them.
class ClusterProbe {
 public:
  enum class State {
    /// Nothing listens at its address.
    absent,
    /// Something may, but it did not link: it is frozen, cut off, another program, or has another secret.
    silent,
    running,
  };

  ClusterProbe(const ClusterSpec& cluster, const std::string& secret);

  /// The state of each of the file's nodes, in order.
  std::vector<State> look();

  /// The nodes that a scaler's command has started, which the file knows only by name.
  std::vector<NodeSpec> replicas_of(const ScalerSpec& scaler);
  void shut_down(const NodeSpec& node);
  /// Waits while a running node loads its models. Says whether it came up, rather than going.
  bool await_up(const NodeSpec& node);
  /// Says whether the node has freed its ports by the deadline.
  bool await_gone(const NodeSpec& node, Time deadline);

 private:
  std::optional<Address> member_of(const NodeSpec& node, std::string_view role);

  std::vector<NodeSpec> nodes_;
  Node own_node_;
};

}  // namespace reprise

#pragma once

#include <string>

#include "apps/node/node.hpp"

namespace reprise {

/// A command's own link to the nodes of a cluster file, to see which are running and to stop them.
class Survey {
 public:
  enum class State {
    /// Nothing listens at its address.
    absent,
    /// Something may, but it did not link: it is frozen, cut off, another program, or has another secret.
    silent,
    running,
  };

  Survey(const ClusterSpec& cluster, const std::string& secret);

  /// The state of each of the file's nodes, in order.
  std::vector<State> look();

  void shut_down(const NodeSpec& node);
  /// Waits for a node to link, or to go. Says whether it did.
  bool await(const NodeSpec& node, bool running, Time deadline);

 private:
  std::optional<Address> agent_of(const NodeSpec& node);

  std::vector<NodeSpec> nodes_;
  Node own_node_;
};

}  // namespace reprise

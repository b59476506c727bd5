#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "actors/runtime/runtime.hpp"
#include "actors/runtime/supervisor.hpp"
#include "gpu/timed/timed_engine.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise::sim {

/// A simulated cluster: nodes with the production runtime and link protocol, on virtual time and an in-memory
/// network. The same seed gives the same run.
class World {
 public:
  /// Wraps each node's transport.
  using Decorator = std::function<std::unique_ptr<Transport>(std::unique_ptr<Transport>)>;

  explicit World(uint64_t seed, Decorator decorate = std::identity());

  /// Starts a node with a new id, which supervises `children` and dials those named in `seeds`. When its
  /// actors have all drained, it exits and calls `on_exit`.
  Runtime& start(
      const std::string& name, std::vector<ChildSpec> children, const std::vector<std::string>& seeds,
      std::function<void()> on_exit = [] {});
  /// As `kill -9`.
  void kill(const std::string& name);
  Runtime& node(const std::string& name) { return *nodes_.at(name).runtime; }
  /// Runs until every node knows every other and its actors, and returns false on a timeout.
  bool settle();

  Defer defer();

  SimulatedScheduler scheduler;
  MemoryNetwork network;

 private:
  struct Node {
    std::unique_ptr<Transport> transport;
    std::unique_ptr<Runtime> runtime;
  };

  Decorator decorate_;
  std::map<std::string, Node> nodes_;
  uint64_t last_id_;
};

}  // namespace reprise::sim

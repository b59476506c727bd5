#pragma once

#include <map>

#include "actors/cluster/drain_order.hpp"
#include "actors/cluster/node_agent.hpp"
#include "schema/log.hpp"
#include "tests/support/simulated_server.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise {

/// A simulation of several nodes on the in-memory network. Each listens at `<name>:1`.
class SimulatedCluster : public Simulation {
 public:
  explicit SimulatedCluster(uint64_t seed = 1, bool has_toy_model = true)
      : Simulation(seed, has_toy_model), network([this] { return scheduler.now(); }, defer(), seed) {
    log::start(log::Level::error);
  }

  /// Starts a node that dials those named in `seeds`.
  Runtime& start(const std::string& name, std::vector<ChildSpec> children = {},
                 std::vector<std::string> seeds = {"front"}) {
    for (std::string& seed : seeds) seed += ":1";
    Node& node = nodes_[name];
    node.transport = network.join(
        {{NodeId{stable_hash(name, ++incarnations_)}, name, name + ":1"}, "secret", protocol_version_offset});
    node.runtime = std::make_unique<Runtime>(scheduler, *node.transport);
    node.runtime->spawn(make_node_agent(node.transport.get(), seeds, [] {}), {"node", name});
    const auto exit = [this, name] { scheduler.after({}, [this, name] { kill(name); }); };
    node.runtime->spawn(std::make_unique<Supervisor>(std::move(children), node_drain_policy(exit)),
                        {"supervisor", name + "/supervisor"});
    return *node.runtime;
  }

  void kill(const std::string& name) {
    network.crash(name);
    nodes_.erase(name);
  }

  /// As SIGTERM does. Runs until the node has exited.
  void terminate(const std::string& name) {
    for (const Member& supervisor : node(name).members("supervisor")) {
      if (supervisor.name == name + "/supervisor")
        node(name).send(supervisor.address, Message::of<wire::Dismiss>());
    }
    EXPECT_TRUE(scheduler.run_until([&] { return !is_running(name); }, std::chrono::minutes(10)));
  }

  bool is_running(const std::string& name) const { return nodes_.contains(name); }
  Runtime& node(const std::string& name) { return *nodes_.at(name).runtime; }

  /// Runs until every node knows every other.
  void settle() {
    const auto knows_all = [&](const auto& entry) {
      return entry.second.runtime->members("node").size() == nodes_.size();
    };
    EXPECT_TRUE(scheduler.run_until([&] { return std::ranges::all_of(nodes_, knows_all); },
                                    std::chrono::seconds(20)));
    scheduler.run_for(std::chrono::milliseconds(50));
  }

  MemoryNetwork network;
  /// For the nodes that start from now on.
  uint32_t protocol_version_offset = 0;

 private:
  struct Node {
    std::unique_ptr<Transport> transport;
    std::unique_ptr<Runtime> runtime;
  };

  std::map<std::string, Node> nodes_;
  uint64_t incarnations_ = 0;
};

}  // namespace reprise

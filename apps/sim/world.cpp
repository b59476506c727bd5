#include "apps/sim/world.hpp"

#include <algorithm>
#include <ranges>

#include "actors/cluster/drain_order.hpp"
#include "actors/cluster/node_agent.hpp"

namespace reprise::sim {
namespace {

std::string address_of(const std::string& name) {
  return name + ":1";
}

}  // namespace

World::World(uint64_t seed, Decorator decorate)
    : scheduler(seed),
      network([this] { return scheduler.now(); }, defer(), seed),
      decorate_(std::move(decorate)),
      last_id_(seed) {}

Defer World::defer() {
  return [this](Duration delay, std::function<void()> action) { scheduler.after(delay, std::move(action)); };
}

Runtime& World::start(const std::string& name, std::vector<ChildSpec> children,
                      const std::vector<std::string>& seeds, std::function<void()> on_exit) {
  ensure(!nodes_.contains(name), "a node is killed before it starts again");
  last_id_ = stable_hash(name, last_id_);
  Node& node = nodes_[name];
  node.transport = decorate_(network.join({{NodeId{last_id_ | 1}, name, address_of(name)}, "secret"}));
  node.runtime = std::make_unique<Runtime>(scheduler, *node.transport);
  auto addresses = seeds | std::views::transform(address_of) | std::ranges::to<std::vector>();
  node.runtime->spawn(make_node_agent(node.transport.get(), std::move(addresses), [] {}),
                      {std::string(role::node), name});
  const auto exit = [this, name, on_exit = std::move(on_exit)] {
    kill(name);
    on_exit();
  };
  node.runtime->spawn(std::make_unique<Supervisor>(std::move(children), node_drain_policy([this, exit] {
                                                     scheduler.after({}, exit);
                                                   })),
                      {std::string(role::supervisor), name + "/supervisor"});
  return *node.runtime;
}

void World::kill(const std::string& name) {
  network.crash(name);
  nodes_.erase(name);
}

bool World::settle() {
  constexpr std::chrono::milliseconds poll_interval{50};
  constexpr int max_polls = 400;
  const auto knows_all = [&](const Node& node) {
    return node.runtime->members(role::node).size() == nodes_.size();
  };
  for (int polls = 0; polls < max_polls; ++polls) {
    const bool was_settled = std::ranges::all_of(nodes_ | std::views::values, knows_all);
    scheduler.run_for(poll_interval);
    if (was_settled) return true;
  }
  return false;
}

}  // namespace reprise::sim

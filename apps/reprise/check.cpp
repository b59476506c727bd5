#include <fmt/format.h>

#include <algorithm>

#include "apps/node/extensions.hpp"
#include "apps/reprise/commands.hpp"

namespace reprise {

void check(const std::string& file) {
  const ClusterSpec cluster = ClusterSpec::load(file);
  cluster.read_secret();
  check_extensions(cluster);

  std::vector<std::string> types;
  for (const NodeSpec& node : cluster.nodes) {
    for (const ActorSpec& actor : node.actors) types.push_back(actor.type);
  }
  fmt::println("{} is valid. Nodes: {}; actors: {}", file, cluster.nodes.size(), types.size());
  for (const char* needed : {"router", "worker"}) {
    if (cluster.join.empty() && !std::ranges::contains(types, needed)) {
      fmt::println("It has no {}, so it serves nothing until a node with one joins", needed);
    }
  }
}

}  // namespace reprise

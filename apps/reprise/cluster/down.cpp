#include <fmt/ranges.h>

#include "apps/node/subprocess.hpp"
#include "apps/reprise/cluster/cluster_probe.hpp"
#include "apps/reprise/commands.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {

namespace {

/// A node that a scaler's command started. Its stop command runs only if the scaler is on this machine.
struct CloudReplica {
  NodeSpec replica;
  std::vector<std::string> stop_command;
  bool is_scaler_local = false;
};

std::vector<CloudReplica> find_cloud_replicas(const ClusterSpec& cluster, ClusterProbe& probe) {
  std::vector<CloudReplica> cloud;
  for (const NodeSpec& node : cluster.nodes) {
    for (const ScalerSpec& scaler : node.each<ScalerSpec>()) {
      if (scaler.command.empty()) continue;
      for (const NodeSpec& replica : probe.replicas_of(scaler)) {
        const auto name_of = [](const CloudReplica& other) { return other.replica.name; };
        if (!std::ranges::contains(cloud, replica.name, name_of))
          cloud.push_back({replica, scaler.command_to("stop", replica.name), is_local(node.listen->host)});
      }
    }
  }
  return cloud;
}

/// Returns whether the command ran and succeeded.
bool run_stop_command(const CloudReplica& cloud) {
  const ProgramResult exit = cloud.is_scaler_local ? run_program(cloud.stop_command, {}) : ProgramResult();
  if (exit.succeeded) {
    fmt::println("{}: stopped", cloud.replica.name);
  } else {
    fmt::println("{}: not released; run `{}` on its scaler's machine. {}", cloud.replica.name,
                 fmt::join(cloud.stop_command, " "), exit.output);
  }
  return exit.succeeded;
}

}  // namespace

void down(const std::string& file) {
  log::start(log::Level::error);
  const ClusterSpec cluster = ClusterSpec::load(file);
  ClusterProbe probe(cluster, cluster.read_secret());
  const std::vector<ClusterProbe::State> states = probe.probe_nodes();
  const std::vector<CloudReplica> cloud = find_cloud_replicas(cluster, probe);
  for (const NodeSpec& node : cluster.nodes) probe.shut_down(node);
  for (const CloudReplica& each : cloud) probe.shut_down(each.replica);

  const Time deadline = std::chrono::steady_clock::now() + limits::wait_for_stop;
  size_t failures = 0;
  for (size_t index = 0; const NodeSpec& node : cluster.nodes) {
    const ClusterProbe::State state = states[index++];
    if (state == ClusterProbe::State::absent) {
      fmt::println("{}: not running", node.name);
    } else if (state == ClusterProbe::State::running && probe.await_gone(node, deadline)) {
      fmt::println("{}: stopped", node.name);
    } else {
      fmt::println("{}: no answer from {}", node.name, node.listen->text());
      ++failures;
    }
  }
  for (const CloudReplica& each : cloud) {
    probe.await_gone(each.replica, deadline);
    failures += run_stop_command(each) ? 0 : 1;
  }
  if (failures > 0) {
    throw Error::unavailable(
        fmt::format("{} of the nodes may still run (frozen, unreachable, or using another secret); stop them "
                    "on their machines",
                    failures));
  }
}

}  // namespace reprise

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "apps/hub/hub.hpp"
#include "apps/hub/names.hpp"
#include "apps/node/extensions.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/upstream/upstream_list_watcher.hpp"
#include "schema/util/file.hpp"

namespace reprise {

namespace {

/// Checks only the form of the name, without downloading. Skips remote nodes, whose folders we cannot see.
void check_model(const ClusterSpec& cluster, const NodeSpec& node, const WorkerSpec& worker) {
  const std::string located = cluster.locate(worker.model);
  if (is_local_model(located) || !is_local(node.listen->host)) return;
  with_location(*worker.model_setting, "names no model: ", [&] { hub::ModelId::parse(located); });
}

void check_scaler(const ClusterSpec& cluster, const NodeSpec& node, const ScalerSpec& scaler) {
  if (!scaler.command.empty()) {
    const std::string& program = scaler.command.front();
    if (program.contains('/') && is_local(node.listen->host) && access(program.c_str(), X_OK) != 0)
      throw Error::invalid(
          fmt::format("the scaler of {} cannot run {}: {}", node.name, program, describe_errno(errno)));
  }
  const auto is_fixed = [&](const NodeSpec& other) {
    return !cluster.is_scaled(other.name) &&
           std::ranges::contains(other.each<WorkerSpec>(), scaler.model, &WorkerSpec::model);
  };
  const size_t max_replicas = scaler.config.names.size() + std::ranges::count_if(cluster.nodes, is_fixed);
  if (!scaler.config.names.empty() && max_replicas < scaler.config.max_replicas)
    fmt::println("The scaler of {} has nodes for only {} replicas, and its max is {}", node.name,
                 max_replicas, scaler.config.max_replicas);
}

}  // namespace

void check(const std::string& file) {
  const ClusterSpec cluster = ClusterSpec::load(file);
  cluster.read_secret();
  check_extensions(cluster);
  const TenantTable tenants = cluster.tenants.load();
  if (!tenants.problem.empty()) throw Error::invalid(tenants.problem);

  std::vector<std::string> types;
  for (const NodeSpec& node : cluster.nodes) {
    for (const ScalerSpec& scaler : node.each<ScalerSpec>()) check_scaler(cluster, node, scaler);
    for (const ActorSpec& actor : node.actors) {
      const auto* upstreams = std::get_if<UpstreamSpec>(&actor.details);
      types.push_back(upstreams != nullptr ? "worker" : actor.type);
      if (upstreams != nullptr && !upstreams->file.empty() && is_local(node.listen->host))
        list_upstreams(*upstreams, read_file(upstreams->file));
      if (const auto* worker = std::get_if<WorkerSpec>(&actor.details)) check_model(cluster, node, *worker);
    }
  }
  fmt::println("{} is valid. Nodes: {}; actors: {}", file, cluster.nodes.size(), types.size());
  if (!tenants.is_open()) fmt::println("Tenants: {}; keys: {}", tenants.tenants.size(), tenants.keys.size());
  if (std::ranges::contains(types, "scaler")) types.emplace_back("worker");
  for (const char* needed : {"router", "worker"}) {
    if (cluster.join.empty() && !std::ranges::contains(types, needed)) {
      fmt::println("It has no {}, so it serves nothing until a node with one joins", needed);
    }
  }
}

}  // namespace reprise

#include <fmt/format.h>

#include "apps/node/cluster_tables.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

std::vector<std::string> read_command(const Setting& setting) {
  const std::vector<Setting> words = setting.is_string() ? std::vector{setting} : setting.as_list();
  if (words.empty()) throw setting.invalid(R"(is empty; write ["./scale.sh"], with any arguments after it)");
  auto command = words | std::views::transform(&Setting::as_string) | std::ranges::to<std::vector>();
  if (command.front().contains('/')) command.front() = words.front().as_path();
  return command;
}

std::vector<std::string> read_names(const Setting& setting) {
  std::vector<std::string> names;
  for (const Setting& item : setting.as_list()) {
    const std::string& name = item.as_string();
    if (const auto fault = node_name_error(name)) throw item.invalid(*fault);
    if (std::ranges::contains(names, name)) throw setting.invalid(fmt::format("has {} twice", name));
    names.push_back(name);
  }
  if (names.empty()) throw setting.invalid("is empty; name the nodes that the scaler may start");
  return names;
}

}  // namespace

ScalerSpec read_scaler(const Settings& table, const std::optional<Setting>& default_model) {
  ScalerSpec scaler;
  ScalingConfig& config = scaler.config;
  const auto model = table.find("model").or_else([&] { return default_model; });
  const auto min = table.find("min");
  const auto max = table.find("max");
  if (const auto command = table.find("command")) scaler.command = read_command(*command);
  if (const auto nodes = table.find("nodes")) config.names = read_names(*nodes);
  config.read_tuning(table);
  table.refuse_unknown_keys();

  if (!model)
    throw table.invalid(R"(has a scaler with no model; add model = "NAME" to it, or at the top of the file)");
  scaler.model = model->as_string();
  if (!max && config.names.empty())
    throw table.invalid("has a scaler with no ceiling; add max = 8, or the nodes to start");
  config.max_replicas =
      static_cast<uint32_t>(max ? max->as_int(1, limits::replicas) : std::ssize(config.names));
  if (min) config.min_replicas = static_cast<uint32_t>(min->as_int(0, config.max_replicas));
  if (!scaler.command.empty() && config.names.empty()) {
    // Another cluster's scaler may use the same cloud or queue.
    uint64_t hash = stable_hash(scaler.model);
    for (const std::string& word : scaler.command) hash = stable_hash(word, hash);
    config.generate_names(fmt::format("scaled-{:06x}", hash >> 40));
  }
  return scaler;
}

void check_scaled_nodes(const Settings& table, const ClusterSpec& cluster) {
  const auto nodes = table.find("nodes");
  if (!nodes || table.find("command")) return;
  const auto model = table.find("model");
  for (const Setting& item : nodes->as_list()) {
    const auto node = std::ranges::find(cluster.nodes, item.as_string(), &NodeSpec::name);
    if (node == cluster.nodes.end())
      throw nodes->invalid(fmt::format("has {0}, and the file has no [nodes.{0}]", item.as_string()));
    if (node->each<WorkerSpec>().empty() ||
        (model && !std::ranges::contains(node->each<WorkerSpec>(), model->as_string(), &WorkerSpec::model)))
      throw nodes->invalid(
          fmt::format("has {}, which has no built-in worker of the scaler's model", node->name));
    if (!node->each<ScalerSpec>().empty())
      throw nodes->invalid(
          fmt::format("has {}, which has a scaler itself; move that to a node that always runs", node->name));
  }
}

}  // namespace reprise

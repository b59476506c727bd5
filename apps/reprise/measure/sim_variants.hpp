#pragma once

#include "apps/node/cluster_spec.hpp"
#include "apps/reprise/measure/progress_line.hpp"
#include "apps/reprise/measure/run_options.hpp"
#include "apps/sim/simulate.hpp"

/// Builds the scenarios that `sim` runs, from its options and its fleet file.
namespace reprise {

struct SimOptions {
  RunOptions run;
  std::string fleet_file;
  std::optional<uint32_t> workers;
  std::optional<uint32_t> min_workers;
  std::optional<uint32_t> prefill_workers;
  std::optional<uint32_t> host_tokens;
  std::vector<std::string> plugins;
  std::vector<std::string> policies;
  bool is_pooled = false;
  bool is_via_shards = false;
  std::vector<std::string> without;
  std::string calls_file;
};

/// A fleet file: the hardware, plus a cluster file's settings for plug-ins and the router's node.
struct FleetFile {
  /// An empty path stands for the reference fleet.
  explicit FleetFile(const std::string& path);

  sim::FleetSpec fleet;
  std::vector<Setting> plugins;
  std::optional<Settings> router;
  std::vector<PluginSpec> actors;
};

/// One of the configurations that `sim` compares: a routing policy and its scenario.
struct PolicyVariant {
  workload::Report run(const workload::Plan& plan, const std::string& stage, ProgressLine& progress) const;

  const RunOptions& options;
  std::string policy;
  /// The policy and its options, such as `reprise without fairness`.
  std::string name;
  sim::Scenario scenario;
};

/// One for each policy, all with the same traffic. Throws an `Error` if the options do not go together.
std::vector<PolicyVariant> variants_of(const SimOptions& options, const FleetFile& file);

}  // namespace reprise

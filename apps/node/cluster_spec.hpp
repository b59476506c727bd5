#pragma once

#include <filesystem>
#include <optional>
#include <ranges>
#include <string>
#include <variant>
#include <vector>

#include "actors/cluster/config/settings.hpp"
#include "actors/runtime/tuning.hpp"
#include "actors/scaler/scaling_config.hpp"
#include "actors/tenants/tenant_spec.hpp"
#include "apps/gateway/allowed_sites.hpp"
#include "apps/gateway/api/model_finder.hpp"
#include "apps/gateway/usage/cost.hpp"
#include "apps/upstream/upstream_spec.hpp"
#include "gpu/device.hpp"
#include "gpu/kv_bits.hpp"
#include "schema/limits.hpp"
#include "schema/load.hpp"
#include "transport/host_port.hpp"

namespace reprise {

struct GatewaySpec {
  HostPort http;
  /// Memory for idle sessions. 0 chooses from the machine's size.
  uint64_t session_bytes = 0;
  /// Where to record a trace. Empty to record none.
  std::filesystem::path trace_file;
  AllowedSites sites;
};

struct RouterSpec {
  /// Its table, which names the policy and holds the policy's settings.
  std::optional<Settings> settings;
  /// A built-in policy, for a router with no table.
  std::string policy = "reprise";
};

struct WorkerSpec {
  /// As it was written: a hub id or a path. Clients know the model by this.
  std::string model;
  Device device;
  /// 0 chooses from the machine's size.
  uint32_t threads = 0;
  uint32_t kv_tokens = 0;
  uint32_t kv_bits = default_kv_bits;
  uint32_t max_sequences = limits::max_sequences;
  /// If unset, `EnginePlanner` chooses.
  std::optional<uint32_t> host_tokens;
  /// As in `WorkerOptions`. 0 chooses from the device's speed.
  bool always_fetch = false;
  uint32_t person_step_ms = 0;
  WorkerRole role = WorkerRole::mixed;
  /// By default none on a GPU, where a token's logits depend on the shape of its step.
  std::optional<uint32_t> draft_tokens;
  /// Where a cluster file names the model, for messages.
  std::optional<Setting> model_setting;
};

struct ShardSpec {
  uint64_t ram_bytes = uint64_t{1} << 30;
  uint64_t disk_bytes = uint64_t{10} << 30;
  /// Empty for no disk.
  std::filesystem::path folder;
};

/// A scaler's settings. With neither a command nor node names, it only reports the replica count that it
/// wants.
struct ScalerSpec {
  /// The command line that does `verb`, `start` or `stop`, to the node of this name.
  std::vector<std::string> command_to(const std::string& verb, const std::string& name) const;

  std::string model;
  ScalingConfig config;
  /// If empty, the scaler starts nodes of the cluster file.
  std::vector<std::string> command;
};

/// An actor whose type comes from a plug-in, and which reads its own table.
struct PluginSpec {
  Settings settings;
};

struct ActorSpec {
  std::string type;
  std::variant<GatewaySpec, RouterSpec, WorkerSpec, UpstreamSpec, ShardSpec, ScalerSpec, PluginSpec> details;
};

struct NodeSpec {
  /// Its actors of one kind.
  template <class Spec>
  auto each() const {
    return actors | std::views::filter([](const ActorSpec& actor) {
             return std::holds_alternative<Spec>(actor.details);
           }) |
           std::views::transform(
               [](const ActorSpec& actor) -> const Spec& { return std::get<Spec>(actor.details); });
  }

  std::string name;
  /// Without it, the node only makes outgoing links. With no peers either, it runs standalone.
  std::optional<HostPort> listen;
  std::vector<ActorSpec> actors;
  /// For `up`: where to ssh to, and the program there. Empty for the defaults.
  std::string ssh;
  std::string binary;
  /// The address of its readiness probe, if it has one.
  std::optional<HostPort> health;
};

/// A parsed cluster file.
struct ClusterSpec {
  /// Reads and checks all but the secret, the plug-ins and the tenants' files, which not every command needs.
  /// Throws an `Error` with the file, the line and the fix.
  static ClusterSpec parse(std::string_view text, const std::filesystem::path& file);
  static ClusterSpec load(const std::filesystem::path& file);

  /// Throws an `Error` if there is none of that name.
  const NodeSpec& node(std::string_view name) const;
  /// Reads the file's `secret_file`, or the user's default secret if it names none.
  std::string read_secret() const;
  /// What to fetch for a model: what has that name beside the file, if anything does, or else the name.
  std::string locate(const std::string& model) const;

  /// Whether a scaler starts and stops the node.
  bool is_scaled(std::string_view name) const;

  template <class Spec>
  auto each() const {
    return nodes | std::views::transform(&NodeSpec::each<Spec>) | std::views::join;
  }

  std::filesystem::path file;
  std::string text;
  std::vector<NodeSpec> nodes;
  /// Members of a running cluster that are not among `nodes`.
  std::vector<HostPort> join;
  std::optional<Setting> secret_file;
  std::vector<Setting> plugins;
  std::vector<std::string> ssh_options;
  /// Empty for the default.
  std::filesystem::path log_dir;
  uint32_t shard_copies = 1;
  std::chrono::seconds drain_timeout = tuning::drain_timeout;
  TenantSpec tenants;
  Prices prices;
  std::vector<Alias> aliases;
};

/// Runs `action`. An `Error` from it is rethrown with the setting's file, line and key, and then `prefix`.
auto with_location(const Setting& setting, std::string_view prefix, std::invocable auto action) {
  try {
    return action();
  } catch (const Error& error) {
    throw setting.invalid(std::string(prefix) + error.what());
  }
}

/// What is wrong with a node's name or address, to follow the name of the setting; or nothing.
std::optional<std::string> node_name_error(std::string_view name);
std::optional<std::string> listen_address_error(const HostPort& address);

/// Where a node's gateways can be reached. One on port 0, or on another machine's loopback, is left out.
std::vector<std::string> gateway_urls(const NodeSpec& node);

}  // namespace reprise

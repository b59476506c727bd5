#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/tuning.hpp"
#include "apps/node/cluster_spec.hpp"

/// The subcommands, each in a file of its own. They throw `Error`.
namespace reprise {

struct ServeOptions {
  WorkerSpec worker{.model = "HuggingFaceTB/SmolLM2-135M-Instruct"};
  /// By default one, or one for each GPU.
  std::optional<uint32_t> workers;
  /// So many of them take the role `prefill`, and the rest `decode`.
  uint32_t prefill_workers = 0;
  /// With any, there are no built-in workers.
  UpstreamSpec upstreams;
  std::vector<Alias> aliases;
  HostPort http{"127.0.0.1", 8080};
  uint64_t session_bytes = 0;
  std::string trace_file;
  uint32_t drain_s = tuning::drain_wait.count();
  std::string secret_file;
  RouterSpec router;
  /// There is one only if it has a folder.
  ShardSpec shard{.ram_bytes = uint64_t{256} << 20};
  /// By a file, or one key, or none.
  TenantSpec tenants;
  AllowedSites sites;
  Prices prices;
};

/// Runs a whole cluster in this process, until it is interrupted.
void serve(const ServeOptions& options);

/// Checks a cluster file, its secret, its plug-ins and its tenants.
void check(const std::string& file);

struct NodeOptions {
  /// `-` reads a `LaunchConfig` from standard input.
  std::string file;
  std::string name;
  /// In place of what its section says.
  std::optional<std::string> own_name;
  std::optional<std::string> listen;
  std::vector<std::string> join;
  bool detach = false;
};

/// Runs one node, until it is interrupted or told to shut down.
void run_node(const NodeOptions& options);

/// Starts each of a file's nodes that is not running, and stops each that is.
void up(const std::string& file);
void down(const std::string& file);

/// For the commands that use a gateway's admin routes.
struct AdminOptions {
  /// If given, it supplies whichever of the next two is empty.
  std::string file;
  std::string url;
  std::string secret_file;
  bool json = false;
};

/// Prints a gateway's view of its cluster.
void status(const AdminOptions& options);
/// Prints the dashboard's address, with the key if there is one.
void print_dashboard_link(const AdminOptions& options);
/// Prints the shape of the latest calls, and the settings that would pay.
void traffic(const AdminOptions& options);
/// Has a node, an actor or an upstream hand over what it has, and waits until it has gone.
void drain(const std::string& name, const AdminOptions& options);

}  // namespace reprise

#pragma once

#include <CLI/CLI.hpp>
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
  /// How many workers take the role `prefill`. The rest then take `decode`.
  uint32_t prefill_workers = 0;
  /// If there are any, no built-in workers start.
  UpstreamSpec upstreams;
  std::vector<Alias> aliases;
  GatewaySpec gateway{.http = {"127.0.0.1", 8080}};
  uint32_t drain_s = tuning::drain_timeout.count();
  std::string secret_file;
  RouterSpec router;
  /// The shard starts only if it has a folder.
  ShardSpec shard{.ram_bytes = uint64_t{256} << 20};
  /// From `--tenants` or `--api-key`.
  TenantSpec tenants;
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
  /// These two override the node's section of the file.
  std::optional<std::string> name_override;
  std::optional<std::string> listen;
  std::vector<std::string> join;
  bool detach = false;
};

/// Runs one node, until it is interrupted or told to shut down.
void run_node(const NodeOptions& options);

/// `up` starts the file's nodes that are not running, and `down` stops those that are.
void up(const std::string& file);
void down(const std::string& file);

/// Options of the commands that use a gateway's admin routes.
struct AdminOptions {
  /// A cluster file, which supplies the defaults of `url` and `secret_file`.
  std::string file;
  std::string url;
  std::string secret_file;
  bool json = false;
};

/// Prints a gateway's view of its cluster.
void status(const AdminOptions& options);
/// Prints the dashboard's address, with the key if there is one.
void print_dashboard_link(const AdminOptions& options);
/// Prints statistics of recent requests, and recommended settings.
void traffic(const AdminOptions& options);
/// Drains a node, an actor or an upstream, and waits until it has stopped.
void drain(const std::string& name, const AdminOptions& options);

/// Each adds the subcommand of that name to the command line parser.
void add_serve(CLI::App& app);
void add_explain(CLI::App& app);
void add_sim(CLI::App& app);
void add_sim_faults(CLI::App& sim);
void add_bench(CLI::App& app);
void add_completion(CLI::App& app);

/// Ends each command's help with examples. Call it after adding all commands.
void add_examples(CLI::App& app);

}  // namespace reprise

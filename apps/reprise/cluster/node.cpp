#include "apps/node/node.hpp"

#include <fmt/format.h>

#include <iostream>
#include <iterator>

#include "apps/net/environment.hpp"
#include "apps/node/interrupts.hpp"
#include "apps/node/launch.hpp"
#include "apps/reprise/cluster/cluster_probe.hpp"
#include "apps/reprise/cluster/daemon.hpp"
#include "apps/reprise/commands.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

std::filesystem::path default_log_dir() {
  const std::filesystem::path state = environment_variable("XDG_STATE_HOME");
  const std::filesystem::path home = environment_variable("HOME");
  if (!state.empty()) return state / "reprise";
  if (!home.empty()) return home / ".local/state/reprise";
  throw Error::invalid("there is no place for the log: set HOME, or log_dir in the cluster file");
}

HostPort parse_address(std::string_view flag, const std::string& text) {
  try {
    return HostPort::parse(text);
  } catch (const Error& error) {
    throw error.within(flag);
  }
}

/// Applies `--as` and `--listen`, with which many nodes can start from one section of the file.
NodeSpec apply_overrides(ClusterSpec& cluster, const NodeOptions& options) {
  cluster.node(options.name);  // Throws if there is no such node.
  NodeSpec& node = *std::ranges::find(cluster.nodes, options.name, &NodeSpec::name);
  if (options.name_override) {
    if (const auto fault = node_name_error(*options.name_override))
      throw Error::invalid(fmt::format("--as {} {}", in_quotes(*options.name_override), *fault));
    node.name = *options.name_override;
  }
  if (options.listen) {
    node.listen = parse_address("--listen", *options.listen);
    if (const auto fault = listen_address_error(*node.listen)) throw Error::invalid("--listen " + *fault);
    if (!is_loopback(node.listen->host) && !cluster.secret_file)
      throw Error::invalid("--listen is not a loopback address, so the cluster file needs a secret_file");
  }
  return node;
}

}  // namespace

void run_node(const NodeOptions& options) {
  std::optional<LaunchConfig> launch;
  if (options.file == "-")
    launch = LaunchConfig::decode(std::string(std::istreambuf_iterator<char>(std::cin), {}));
  ClusterSpec cluster =
      launch ? ClusterSpec::parse(launch->text, launch->file) : ClusterSpec::load(options.file);
  const std::string secret = launch ? launch->secret : cluster.read_secret();
  for (const std::string& member : options.join) cluster.join.push_back(parse_address("--join", member));
  const NodeSpec spec = apply_overrides(cluster, options);

  std::optional<Daemon> daemon;
  if (options.detach) {
    const std::filesystem::path folder = cluster.log_dir.empty() ? default_log_dir() : cluster.log_dir;
    daemon.emplace(folder / fmt::format("{}-{}.log", spec.name, spec.listen->port));
  }
  log::start(log::Level::info);
  const Interrupts interrupts;
  Node node(cluster, spec, secret, interrupts.source());
  node.start_actors();
  log::info("node {} is up at {}", spec.name, spec.listen->text());
  if (daemon) {
    const bool joined =
        cluster.join.empty() || poll_until(std::chrono::steady_clock::now() + limits::wait_for_node,
                                           [&] { return !node.links().empty(); });
    daemon->ready(joined ? "" : "It has not joined the cluster yet, and keeps trying; the log says why");
  }
  node.run(interrupts);
}

}  // namespace reprise

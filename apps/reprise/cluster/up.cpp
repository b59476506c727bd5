#include <fmt/format.h>

#include <future>

#include "apps/node/extensions.hpp"
#include "apps/node/launch.hpp"
#include "apps/reprise/cluster/cluster_probe.hpp"
#include "apps/reprise/commands.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

void print_for(const NodeSpec& node, std::string_view state, std::string_view output) {
  while (output.ends_with('\n') || output.ends_with('\r')) output.remove_suffix(1);
  fmt::println("{}: {}{}", node.name, state, output);
  std::fflush(stdout);
}

/// Returns the nodes to start. Prints the state of the others, and counts blocked ports in `failures`.
/// The probe is destroyed on return, so that no new node inherits its sockets.
std::vector<const NodeSpec*> find_absent(const ClusterSpec& cluster, const std::string& secret,
                                         size_t& failures) {
  ClusterProbe probe(cluster, secret);
  const std::vector<ClusterProbe::State> states = probe.probe_nodes();
  std::vector<const NodeSpec*> absent;
  for (size_t index = 0; const NodeSpec& node : cluster.nodes) {
    const ClusterProbe::State state = states[index++];
    if (state == ClusterProbe::State::running && probe.await_up(node)) {
      print_for(node, "running already", "");
    } else if (cluster.is_scaled(node.name)) {
      print_for(node, "managed by the scaler", "");
    } else if (state == ClusterProbe::State::silent && is_local(node.listen->host)) {
      print_for(node, "its port is held by a frozen node, one with another secret, or another program", "");
      ++failures;
    } else {
      absent.push_back(&node);  // A firewall can make a remote free port time out.
    }
  }
  return absent;
}

}  // namespace

void up(const std::string& file) {
  log::start(log::Level::error);
  const ClusterSpec cluster = ClusterSpec::load(file);
  const std::string secret = cluster.read_secret();
  check_extensions(cluster);

  size_t failures = 0;
  std::vector<std::pair<const NodeSpec*, std::future<ProgramResult>>> starts;
  for (const NodeSpec* node : find_absent(cluster, secret, failures)) {
    print_for(*node, "starting", "");
    starts.emplace_back(
        node, std::async(std::launch::async, [&, node] { return launch_node(cluster, *node, secret); }));
  }
  for (auto& [node, start] : starts) {
    const ProgramResult exit = start.get();
    print_for(*node, exit.succeeded ? "started as " : "failed:\n", exit.output);
    failures += exit.succeeded ? 0 : 1;
  }
  if (failures > 0) {
    throw Error::unavailable(fmt::format(
        "{} of the nodes did not start. The others keep running; run `up` again to start the rest",
        failures));
  }
  for (const NodeSpec& node : cluster.nodes) {
    for (const std::string& url : gateway_urls(node)) print_for(node, "serving on ", url);
  }
}

}  // namespace reprise

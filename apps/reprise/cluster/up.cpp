#include <fmt/format.h>

#include <future>

#include "apps/node/extensions.hpp"
#include "apps/node/launch.hpp"
#include "apps/reprise/cluster/cluster_probe.hpp"
#include "apps/reprise/commands.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

void print_for(const NodeSpec& node, std::string_view verdict, std::string_view output) {
  while (output.ends_with('\n') || output.ends_with('\r')) output.remove_suffix(1);
  fmt::println("{}: {}{}", node.name, verdict, output);
  std::fflush(stdout);
}

/// The nodes to start. Those that may be running are reported, and the ones in trouble counted in `failures`.
/// The survey ends here, so that no new node inherits its sockets.
std::vector<const NodeSpec*> find_absent(const ClusterSpec& cluster, const std::string& secret,
                                         size_t& failures) {
  ClusterProbe survey(cluster, secret);
  const std::vector<ClusterProbe::State> states = survey.look();
  std::vector<const NodeSpec*> absent;
  for (size_t index = 0; const NodeSpec& node : cluster.nodes) {
    const ClusterProbe::State state = states[index++];
    if (state == ClusterProbe::State::running && survey.await_up(node)) {
      print_for(node, "running already", "");
    } else if (cluster.is_scaled(node.name)) {
      print_for(node, "left to the scaler", "");
    } else if (state == ClusterProbe::State::silent && is_local(node.listen->host)) {
      print_for(node, "its port is held by a frozen node, one with another secret, or another program", "");
      ++failures;
    } else {
      absent.push_back(&node);  // A firewall may make another machine's free port silent.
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
  std::vector<std::pair<const NodeSpec*, std::future<Exit>>> starts;
  for (const NodeSpec* node : find_absent(cluster, secret, failures)) {
    print_for(*node, "starting", "");
    starts.emplace_back(
        node, std::async(std::launch::async, [&, node] { return launch_node(cluster, *node, secret); }));
  }
  for (auto& [node, start] : starts) {
    const Exit exit = start.get();
    print_for(*node, exit.succeeded ? "started as " : "failed:\n", exit.output);
    failures += exit.succeeded ? 0 : 1;
  }
  if (failures > 0) {
    throw Error::unavailable(fmt::format(
        "{} of the nodes did not start. The others run on; `up` again starts only the missing", failures));
  }
  for (const NodeSpec& node : cluster.nodes) {
    for (const std::string& url : gateway_urls(node)) print_for(node, "serving on ", url);
  }
}

}  // namespace reprise

#include <fmt/ranges.h>

#include "apps/node/subprocess.hpp"
#include "apps/reprise/cluster/cluster_probe.hpp"
#include "apps/reprise/commands.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {

namespace {

/// Its scaler's command is run only if that scaler is on this machine.
struct Rented {
  NodeSpec replica;
  std::vector<std::string> stop_command;
  bool is_ours_to_run = false;
};

std::vector<Rented> find_rented(const ClusterSpec& cluster, ClusterProbe& survey) {
  std::vector<Rented> rented;
  for (const NodeSpec& node : cluster.nodes) {
    for (const ScalerSpec& scaler : node.each<ScalerSpec>()) {
      if (scaler.command.empty()) continue;
      for (const NodeSpec& replica : survey.replicas_of(scaler)) {
        const auto name_of = [](const Rented& other) { return other.replica.name; };
        if (!std::ranges::contains(rented, replica.name, name_of))
          rented.push_back({replica, scaler.command_to("stop", replica.name), is_local(node.listen->host)});
      }
    }
  }
  return rented;
}

/// Says whether it has been given back.
bool give_back(const Rented& rented) {
  const Exit exit = rented.is_ours_to_run ? run_program(rented.stop_command, {}) : Exit();
  if (exit.succeeded) {
    fmt::println("{}: stopped", rented.replica.name);
  } else {
    fmt::println("{}: `{}` is still to be run where its scaler is. {}", rented.replica.name,
                 fmt::join(rented.stop_command, " "), exit.output);
  }
  return exit.succeeded;
}

}  // namespace

void down(const std::string& file) {
  log::start(log::Level::error);
  const ClusterSpec cluster = ClusterSpec::load(file);
  ClusterProbe survey(cluster, cluster.read_secret());
  const std::vector<ClusterProbe::State> states = survey.look();
  const std::vector<Rented> rented = find_rented(cluster, survey);
  for (const NodeSpec& node : cluster.nodes) survey.shut_down(node);
  for (const Rented& each : rented) survey.shut_down(each.replica);

  const Time deadline = std::chrono::steady_clock::now() + limits::wait_for_stop;
  size_t left = 0;
  for (size_t index = 0; const NodeSpec& node : cluster.nodes) {
    const ClusterProbe::State state = states[index++];
    if (state == ClusterProbe::State::absent) {
      fmt::println("{}: not running", node.name);
    } else if (state == ClusterProbe::State::running && survey.await_gone(node, deadline)) {
      fmt::println("{}: stopped", node.name);
    } else {
      fmt::println("{}: no answer from {}", node.name, node.listen->text());
      ++left;
    }
  }
  for (const Rented& each : rented) {
    survey.await_gone(each.replica, deadline);
    left += give_back(each) ? 0 : 1;
  }
  if (left > 0) {
    throw Error::unavailable(
        fmt::format("{} of the nodes may still run: frozen, out of reach, or with another secret; end them "
                    "on their machines",
                    left));
  }
}

}  // namespace reprise

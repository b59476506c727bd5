#include "apps/node/node.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <iostream>
#include <iterator>

#include "apps/node/interrupts.hpp"
#include "apps/reprise/briefing.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/daemon.hpp"
#include "apps/reprise/survey.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

std::filesystem::path default_log_dir() {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet
  if (const char* state = std::getenv("XDG_STATE_HOME")) return std::filesystem::path(state) / "reprise";
  if (const char* home = std::getenv("HOME")) return std::filesystem::path(home) / ".local/state/reprise";
  // NOLINTEND(concurrency-mt-unsafe)
  throw Error::invalid("there is no place for the log: set HOME, or log_dir in the cluster file");
}

}  // namespace

void run_node(const NodeOptions& options) {
  std::optional<Briefing> briefing;
  if (options.file == "-")
    briefing = Briefing::decode(std::string(std::istreambuf_iterator<char>(std::cin), {}));
  ClusterSpec cluster =
      briefing ? ClusterSpec::parse(briefing->text, briefing->file) : ClusterSpec::load(options.file);
  const std::string secret = briefing ? briefing->secret : cluster.read_secret();
  for (const std::string& member : options.join) cluster.join.push_back(HostPort::parse(member));
  const NodeSpec spec = cluster.node(options.name);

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
  interrupts.wait();
  log::info("stopping");
}

}  // namespace reprise

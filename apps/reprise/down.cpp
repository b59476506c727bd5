#include <fmt/format.h>

#include "apps/reprise/commands.hpp"
#include "apps/reprise/survey.hpp"
#include "schema/log.hpp"

namespace reprise {

void down(const std::string& file) {
  log::start(log::Level::error);
  const ClusterSpec cluster = ClusterSpec::load(file);
  Survey survey(cluster, cluster.read_secret());
  const std::vector<Survey::State> states = survey.look();
  for (const NodeSpec& node : cluster.nodes) survey.shut_down(node);

  const Time deadline = std::chrono::steady_clock::now() + limits::wait_for_stop;
  size_t left = 0;
  for (size_t index = 0; const NodeSpec& node : cluster.nodes) {
    const Survey::State state = states[index++];
    if (state == Survey::State::absent) {
      fmt::println("{}: not running", node.name);
    } else if (state == Survey::State::running && survey.await_gone(node, deadline)) {
      fmt::println("{}: stopped", node.name);
    } else {
      fmt::println("{}: no answer from {}", node.name, node.listen->text());
      ++left;
    }
  }
  if (left > 0) {
    throw Error::unavailable(
        fmt::format("{} of the nodes may still run: frozen, out of reach, or with another secret; end them "
                    "on their machines",
                    left));
  }
}

}  // namespace reprise

#include <fmt/format.h>

#include <future>

#include "apps/node/extensions.hpp"
#include "apps/reprise/briefing.hpp"
#include "apps/reprise/commands.hpp"
#include "apps/reprise/subprocess.hpp"
#include "apps/reprise/survey.hpp"
#include "schema/file.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

std::vector<std::string> command_for(const ClusterSpec& cluster, const NodeSpec& node) {
  const std::string binary =
      node.binary.empty() ? std::filesystem::read_symlink("/proc/self/exe").string() : node.binary;
  std::vector<std::string> local{binary, "node", "-", node.name, "--detach"};
  if (node.ssh.empty() && is_local(node.listen->host)) return local;

  std::vector<std::string> remote{"ssh"};
  remote.insert(remote.end(), cluster.ssh_options.begin(), cluster.ssh_options.end());
  // Nodes start side by side, so there can be no prompts. The user's options come first, and so prevail.
  remote.insert(remote.end(), {"-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-T", "--",
                               node.ssh.empty() ? node.listen->host : node.ssh});
  for (const std::string& word : local) remote.push_back(shell_quoted(word));
  return remote;
}

std::vector<Survey::State> states_of(const ClusterSpec& cluster, const std::string& secret) {
  return Survey(cluster, secret).look();
}

void print_for(const NodeSpec& node, std::string_view verdict, std::string_view output) {
  while (output.ends_with('\n') || output.ends_with('\r')) output.remove_suffix(1);
  fmt::println("{}: {}{}", node.name, verdict, output);
  std::fflush(stdout);
}

}  // namespace

void up(const std::string& file) {
  log::start(log::Level::error);
  const std::string text = read_file(file);
  const ClusterSpec cluster = ClusterSpec::parse(text, file);
  const Briefing briefing{std::filesystem::absolute(file), text, cluster.read_secret()};
  check_extensions(cluster);

  // The survey ends before any node starts, so that none inherits its sockets.
  const std::vector<Survey::State> before = states_of(cluster, briefing.secret);
  std::vector<std::pair<const NodeSpec*, std::future<Exit>>> starts;
  for (size_t index = 0; const NodeSpec& node : cluster.nodes) {
    if (before[index++] == Survey::State::running) {
      print_for(node, "running already", "");
    } else {
      print_for(node, "starting", "");
      starts.emplace_back(
          &node, std::async(std::launch::async, run_program, command_for(cluster, node), briefing.encode()));
    }
  }

  size_t failures = 0;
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

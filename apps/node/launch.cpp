#include "apps/node/launch.hpp"

#include <fmt/format.h>

#include <thread>

#include "schema/limits.hpp"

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

Provider::Action in_background(std::function<ProgramResult(const std::string&)> run) {
  return [run = std::move(run)](const std::string& name, Provider::Done done) {
    std::thread([run, name, done = std::move(done)] {
      ProgramResult exit;
      try {
        exit = run(name);
      } catch (const std::exception& failure) {
        exit.output = failure.what();
      }
      // The last line of output usually explains a failure.
      exit.output.erase(exit.output.find_last_not_of("\r\n ") + 1);
      const std::string last_line =
          exit.output.substr(exit.output.rfind('\n') + 1, limits::upstream_error_bytes);
      done(exit.succeeded ? "" : last_line.empty() ? "it failed, and printed nothing" : last_line);
    }).detach();
  };
}

Provider::Action by_command(const ScalerSpec& scaler, const char* verb) {
  return in_background(
      [scaler, verb](const std::string& name) { return run_program(scaler.command_to(verb, name), {}); });
}

}  // namespace

// The secret is last, since it alone may hold a zero byte.
std::string LaunchConfig::encode() const {
  return fmt::format("{1}{0}{2}{0}{3}", '\0', file.string(), text, secret);
}

LaunchConfig LaunchConfig::decode(std::string_view bytes) {
  const auto take_field = [&] {
    const size_t end = bytes.find('\0');
    if (end == std::string_view::npos)
      throw Error::invalid("the file `-` is for `reprise up`; name a cluster file");
    std::string field(bytes.substr(0, end));
    bytes.remove_prefix(end + 1);
    return field;
  };
  return {.file = take_field(), .text = take_field(), .secret = std::string(bytes)};
}

ProgramResult launch_node(const ClusterSpec& cluster, const NodeSpec& node, const std::string& secret) {
  const LaunchConfig config{std::filesystem::absolute(cluster.file), cluster.text, secret};
  return run_program(command_for(cluster, node), config.encode());
}

Provider make_provider(const ScalerSpec& scaler, const ClusterSpec& cluster, const std::string& secret) {
  if (!scaler.command.empty()) return {by_command(scaler, "start"), by_command(scaler, "stop")};
  if (scaler.config.names.empty()) return {};
  return {in_background([cluster, secret](const std::string& name) {
    return launch_node(cluster, cluster.node(name), secret);
  })};
}

}  // namespace reprise

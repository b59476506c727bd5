#include "apps/reprise/cluster/cluster_probe.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <future>
#include <thread>

#include "schema/cluster.capnp.h"
#include "schema/limits.hpp"
#include "transport/socket_address.hpp"
#include "transport/tuning.hpp"

namespace reprise {
namespace {

bool refuses_at(const SocketAddress& address) {
  const int link = socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (link < 0) return true;
  const timeval timeout{.tv_sec = limits::wait_for_node.count()};
  setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const bool failed = connect(link, address.get(), address.size()) != 0;
  const bool refuses = failed && (errno == ECONNREFUSED || errno == EADDRNOTAVAIL);
  close(link);
  return refuses;
}

/// Whether the host refuses TCP connections there. The transport cannot tell a refusal from a timeout.
bool refuses_connections(const HostPort& address) {
  try {
    return std::ranges::all_of(SocketAddress::resolve(address), refuses_at);
  } catch (const Error&) {
    return false;  // The name does not resolve.
  }
}

}  // namespace

bool poll_until(Time deadline, const std::function<bool()>& condition) {
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
  }
  return true;
}

ClusterProbe::ClusterProbe(const ClusterSpec& cluster, const std::string& secret)
    : nodes_(cluster.nodes), own_node_(cluster, {.name = "command"}, secret, {}) {}

std::vector<ClusterProbe::State> ClusterProbe::probe_nodes() {
  const Time deadline = std::chrono::steady_clock::now() + limits::wait_for_node;
  std::vector<std::future<bool>> refusals;
  refusals.reserve(nodes_.size());
  for (const NodeSpec& node : nodes_)
    refusals.push_back(std::async(std::launch::async, refuses_connections, *node.listen));

  std::vector<State> states;
  for (size_t index = 0; index < nodes_.size(); ++index) {
    if (refusals[index].get()) {
      states.push_back(State::absent);
    } else {
      const bool linked =
          poll_until(deadline, [&] { return member_of(nodes_[index], role::node).has_value(); });
      states.push_back(linked ? State::running : State::silent);
    }
  }
  return states;
}

std::vector<NodeSpec> ClusterProbe::replicas_of(const ScalerSpec& scaler) {
  // Replicas are dialled only after another node has announced them.
  std::this_thread::sleep_for(limits::link_tick * tuning::connect_ticks);
  std::vector<NodeSpec> replicas;
  for (const LinkInfo& link : own_node_.links()) {
    const std::string& name = link.peer.name;
    if (std::ranges::contains(scaler.config.names, name) &&
        !std::ranges::contains(nodes_, name, &NodeSpec::name))
      replicas.push_back({.name = name, .listen = HostPort::parse(link.peer.address)});
  }
  return replicas;
}

void ClusterProbe::shut_down(const NodeSpec& node) {
  if (const auto agent = member_of(node, role::node))
    own_node_.runtime().send(*agent, Message::of<wire::Shutdown>());
}

bool ClusterProbe::await_up(const NodeSpec& node) {
  poll_until(Time::max(), [&] { return member_of(node, role::supervisor) || !member_of(node, role::node); });
  return member_of(node, role::supervisor).has_value();
}

bool ClusterProbe::await_gone(const NodeSpec& node, Time deadline) {
  // The node's agent disappears before its ports close, and also if the node only freezes.
  return poll_until(deadline,
                    [&] { return !member_of(node, role::node) && refuses_connections(*node.listen); });
}

std::optional<Address> ClusterProbe::member_of(const NodeSpec& node, std::string_view role) {
  // Match the address too, since a node that has joined from another file may have the same name.
  for (const LinkInfo& link : own_node_.links()) {
    if (link.peer.name != node.name || link.peer.address != node.listen->text()) continue;
    for (const Member& member : own_node_.runtime().members(role)) {
      if (member.address.node == link.peer.id) return member.address;
    }
  }
  return std::nullopt;
}

}  // namespace reprise

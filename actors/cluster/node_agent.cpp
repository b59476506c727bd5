#include "actors/cluster/node_agent.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "schema/cluster.capnp.h"
#include "schema/log.hpp"

namespace reprise {
namespace {

/// How long a node that is in nobody's cluster file is dialled after it was last linked.
constexpr std::chrono::minutes remember_departed_node{10};

class NodeAgent : public Actor {
 public:
  NodeAgent(Transport* transport, std::vector<std::string> seeds, std::function<void()> shut_down)
      : transport_(transport), seeds_(std::move(seeds)), shut_down_(std::move(shut_down)) {}

 private:
  void start() override {
    on(&NodeAgent::on_inspect);
    on(&NodeAgent::on_shutdown);
    if (transport_ == nullptr) return;
    on(&NodeAgent::on_peers);
    on(&NodeAgent::on_leaving);
    for (const std::string& seed : seeds_) transport_->dial(seed);
    watch(role::node);
    forget_departed_nodes();
  }

  /// The links to nodes that can be dialled.
  std::vector<LinkInfo> listening_peers() const {
    std::vector<LinkInfo> links = transport_ == nullptr ? std::vector<LinkInfo>() : transport_->links();
    std::erase_if(links, [](const LinkInfo& link) { return link.peer.address.empty(); });
    std::ranges::sort(links, {}, [](const LinkInfo& link) { return link.peer.name; });
    return links;
  }

  void on_joined(const Member& agent) override {
    if (agent.address == self()) return;
    const std::vector<LinkInfo> links = listening_peers();
    warn_of_duplicate_name(agent, links);
    for (const LinkInfo& link : links) add_peer(link.peer.address);
    const auto addresses =
        links | std::views::transform(&LinkInfo::peer) | std::views::transform(&NodeIdentity::address);
    const Message peers = Message::of<wire::Peers>(
        [&](auto out) { wire::write_texts(out.initAddresses(links.size()), addresses); });
    send(agent.address, peers);
    if (!is_among(links, agent)) return;
    // The new node cannot dial nodes that do not listen, such as connectors, so they must dial it.
    for (const Member& other : members(role::node)) {
      if (other.address != self() && !is_among(links, other)) send(other.address, peers);
    }
  }

  static bool is_among(const std::vector<LinkInfo>& links, const Member& agent) {
    return std::ranges::contains(links, agent.address.node,
                                 [](const LinkInfo& link) { return link.peer.id; });
  }

  void on_peers(wire::Peers::Reader peers) {
    for (const auto address : peers.getAddresses()) add_peer(address);
  }

  void on_leaving(wire::Leaving::Reader leaving) {
    if (last_seen_.erase(leaving.getAddress()) > 0) transport_->stop_dialing(leaving.getAddress());
  }

  void warn_of_duplicate_name(const Member& agent, const std::vector<LinkInfo>& links) const {
    const auto duplicates =
        std::ranges::count(links, agent.name, [](const LinkInfo& link) { return link.peer.name; });
    if (duplicates + (agent.name == name() ? 1 : 0) > 1) {
      log::error("two nodes are named {}, so their actors cannot be told apart; rename one",
                 in_quotes(agent.name));
    }
  }

  void add_peer(const std::string& address) {
    if (address == transport_->identity().address || std::ranges::contains(seeds_, address)) return;
    if (last_seen_.insert_or_assign(address, now()).second) transport_->dial(address);
  }

  void forget_departed_nodes() {
    for (const LinkInfo& link : listening_peers()) add_peer(link.peer.address);
    std::erase_if(last_seen_, [&](const auto& entry) {
      const bool departed = now() - entry.second > remember_departed_node;
      if (departed) transport_->stop_dialing(entry.first);
      return departed;
    });
    after(std::chrono::minutes(1), [this] { forget_departed_nodes(); });
  }

  void on_inspect(wire::Inspect::Reader /*inspect*/) {
    const std::vector<LinkInfo> links = listening_peers();
    reply(Message::of<wire::NodeStatus>([&](auto out) {
      if (transport_ != nullptr) out.setAddress(wire::text(transport_->identity().address));
      wire::write_list(out.initLinks(links.size()), links,
                       [](wire::NodeStatus::Link::Builder entry, const LinkInfo& link) {
                         entry.setPeer(wire::text(link.peer.name));
                         entry.setMedium(wire::text(link.medium));
                       });
    }));
  }

  void on_shutdown(wire::Shutdown::Reader /*shutdown*/) { shut_down_(); }

  Transport* transport_;
  std::vector<std::string> seeds_;
  std::function<void()> shut_down_;
  std::map<std::string, Time> last_seen_;
};

}  // namespace

std::unique_ptr<Actor> make_node_agent(Transport* transport, std::vector<std::string> seeds,
                                       std::function<void()> shut_down) {
  return std::make_unique<NodeAgent>(transport, std::move(seeds), std::move(shut_down));
}

}  // namespace reprise

#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "actors/runtime/member.hpp"
#include "actors/runtime/message.hpp"
#include "transport/transport.hpp"

namespace reprise {

class Runtime;

/// A runtime's side of its links: it carries messages to other nodes, and keeps monitors and members in sync
/// across them. When a link goes down, every actor behind it counts as ended, until it is announced again.
///
/// Runtimes address each other as actor 0 of their nodes.
class Network : public TransportObserver {
 public:
  Network(Runtime& runtime, Transport& transport) : runtime_(runtime), transport_(transport) {}

  Transport& transport() { return transport_; }

  void send(const Address& receiver, const Message& message);
  /// Says whether the target's node is linked.
  bool monitor(const Address& target, const Address& watcher);
  void demonitor(const Address& target, const Address& watcher);
  /// Tells every linked node of a local member.
  void announce(const Member& member);

  void on_link_up(const LinkInfo& link) override;
  void on_link_down(NodeId node, const std::string& reason) override;
  void on_frame(NodeId node, Frame frame) override;
  void on_refused(const std::string& address, const std::string& reason) override;

 private:
  struct Peer {
    NodeIdentity identity;
    /// For each of its actors, the local actors that monitor it. The peer gets one `Monitor` for each target.
    std::map<Address, std::set<Address>> watchers;
  };

  void on_runtime_message(const Message& message);
  void request_monitoring(const Address& target, bool wanted);
  void on_peer_down(const Address& target);

  Runtime& runtime_;
  Transport& transport_;
  std::mutex mutex_;
  std::map<NodeId, Peer> peers_;
};

}  // namespace reprise

#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>

#include "actors/runtime/actor.hpp"
#include "actors/runtime/registry.hpp"
#include "actors/runtime/scheduler.hpp"

namespace reprise {

class BulkPool;
class Network;
class Transport;

/// The actor runtime of one node: it starts actors, delivers their messages, and reports their ends.
/// Thread-safe.
class Runtime {
 public:
  /// The node's id and all of its actors' random numbers derive from `seed`.
  Runtime(Scheduler& scheduler, uint64_t seed);
  /// A node of a cluster, whose id is the transport's. It starts and stops the transport, which must outlive
  /// it.
  Runtime(Scheduler& scheduler, Transport& transport);
  /// Ends every actor, and waits for that.
  ~Runtime();

  Scheduler& scheduler() { return scheduler_; }
  NodeId node() const { return node_; }

  /// An actor whose `member` has a role can be found by it. The member's address is filled in.
  Address spawn(std::unique_ptr<Actor> actor, Member member = {});
  /// Ends an actor before its next data message.
  void stop(const Address& actor);

  void send(const Address& receiver, Message message);
  void reply(const Message& request_message, Message answer);

  /// `watcher` gets one `Down` when `target` ends: at once, if it has.
  void monitor(const Address& target, const Address& watcher);
  void demonitor(const Address& target, const Address& watcher);

  /// `watcher` gets a `Joined` from each actor that has `role`, now or later.
  void watch(std::string_view role, const Address& watcher);
  std::vector<Member> members(std::string_view role) const;

  Bulk allocate_bulk(size_t bytes);
  bool carries_device_memory(const Address& peer) const;
  ReceiveBufferId expect_bulk(const Bulk& memory);

  /// How many actors are alive.
  size_t actor_count() const;

 private:
  friend class ActorCell;
  friend class Network;

  struct LocalActor {
    /// Used only by tasks in its own mailbox, which are dropped when it ends.
    ActorCell* cell = nullptr;
    std::shared_ptr<Mailbox> mailbox;
    std::set<Address> watchers;
  };

  void remove_actor(const Address& actor);
  void refuse(const Message& message, const Error& error);
  void register_member(const Member& member);
  void unregister_member(const Address& member);
  /// Drops another node's members, and its monitors on our actors.
  void forget_node(NodeId node);
  bool is_remote(const Address& address) const { return network_ && address.node != node_; }
  void notify_down(const Address& target, const Address& watcher);

  Scheduler& scheduler_;
  NodeId node_;
  std::unique_ptr<Network> network_;
  /// For a node with no transport.
  std::shared_ptr<BulkPool> bulk_pool_;
  std::once_flag bulk_pool_made_;

  mutable std::mutex mutex_;
  std::unordered_map<Address, LocalActor> actors_;
  Registry registry_;
  uint64_t last_actor_ = 0;
  /// Counts actors until the last of their code has run, which is later than they leave `actors_`.
  size_t alive_ = 0;
  bool closing_ = false;
  std::condition_variable emptied_;
};

}  // namespace reprise

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "transport/bulk_pool.hpp"
#include "transport/link/outbox.hpp"
#include "transport/receive_buffers.hpp"

namespace reprise::link {

/// Where a transport's users, on any thread, leave work for the wire's thread.
class CommandQueue {
 public:
  /// `wake` makes the wire's thread flush soon. It is called on any thread, even after the desk has gone.
  CommandQueue(TransportOptions options, std::function<void()> wake);

  const TransportOptions& options() const { return options_; }
  /// There are two, or nodes whose pools were full of memory for each other could never receive it.
  const std::shared_ptr<BulkPool>& sending_pool() const { return sending_pool_; }
  const std::shared_ptr<BulkPool>& landing_pool() const { return landing_pool_; }
  ReceiveBuffers& landings() { return landings_; }

  // As in `Transport`.
  void dial(const std::string& address);
  void hang_up(const std::string& address);
  Transport::SendResult send(NodeId peer, Frame frame);
  std::vector<LinkInfo> links() const;
  Bulk allocate(size_t bytes);
  bool carries_device_memory(NodeId peer) const;

  /// Refuses all frames from now on.
  void close();

  // For the wire's thread.
  void add_link(const LinkInfo& info, std::shared_ptr<Outbox> outbox);
  void remove_link(NodeId peer);
  /// The addresses to keep links to, if they have changed since the last call.
  std::optional<std::set<std::string>> changed_addresses();

 private:
  struct Entry {
    LinkInfo info;
    std::shared_ptr<Outbox> outbox;
  };

  TransportOptions options_;
  std::function<void()> wake_;
  std::shared_ptr<BulkPool> sending_pool_;
  std::shared_ptr<BulkPool> landing_pool_;
  ReceiveBuffers landings_;

  mutable std::mutex mutex_;
  std::map<NodeId, Entry> links_;
  std::set<std::string> addresses_;
  std::atomic<bool> addresses_changed_ = false;
  bool is_closed_ = false;
};

/// All of a transport but starting and stopping, which depend on the wire.
class QueuedTransport : public Transport {
 public:
  explicit QueuedTransport(std::shared_ptr<CommandQueue> desk) : desk_(std::move(desk)) {}

  const NodeIdentity& identity() const final { return desk_->options().identity; }
  void dial(const std::string& address) final { desk_->dial(address); }
  void hang_up(const std::string& address) final { desk_->hang_up(address); }
  SendResult send(NodeId peer, Frame frame) final { return desk_->send(peer, std::move(frame)); }
  std::vector<LinkInfo> links() const final { return desk_->links(); }
  Bulk allocate(size_t bytes) final { return desk_->allocate(bytes); }
  bool carries_device_memory(NodeId peer) const final { return desk_->carries_device_memory(peer); }
  ReceiveBufferId expect_bulk(const Bulk& memory) final { return desk_->landings().add(memory); }

 protected:
  CommandQueue& desk() const { return *desk_; }

 private:
  std::shared_ptr<CommandQueue> desk_;
};

}  // namespace reprise::link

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

/// The thread-safe handoff between a transport's callers and its I/O thread: outgoing frames, addresses to
/// dial, and the bulk pools.
class CommandQueue {
 public:
  /// `wake` makes the I/O thread flush soon. It is called on any thread, even after this queue is destroyed.
  CommandQueue(TransportOptions options, std::function<void()> wake);

  const TransportOptions& options() const { return options_; }
  /// Sending and receiving have separate pools. With one, two nodes that had filled theirs with data for each
  /// other would deadlock.
  const std::shared_ptr<BulkPool>& send_pool() const { return send_pool_; }
  const std::shared_ptr<BulkPool>& receive_pool() const { return receive_pool_; }
  ReceiveBuffers& receive_buffers() { return receive_buffers_; }

  // As in `Transport`.
  void dial(const std::string& address);
  void stop_dialing(const std::string& address);
  Transport::SendResult send(NodeId peer, Frame frame);
  std::vector<LinkInfo> links() const;
  Bulk allocate(size_t bytes);
  bool carries_device_memory(NodeId peer) const;

  /// Refuses all frames from now on.
  void close();

  // Called on the I/O thread.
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
  std::shared_ptr<BulkPool> send_pool_;
  std::shared_ptr<BulkPool> receive_pool_;
  ReceiveBuffers receive_buffers_;

  mutable std::mutex mutex_;
  std::map<NodeId, Entry> links_;
  std::set<std::string> addresses_;
  std::atomic<bool> addresses_changed_ = false;
  bool is_closed_ = false;
};

/// The base of transports that forward to a `CommandQueue`. A subclass adds `start` and `stop`.
class QueuedTransport : public Transport {
 public:
  explicit QueuedTransport(std::shared_ptr<CommandQueue> commands) : commands_(std::move(commands)) {}

  const NodeIdentity& identity() const final { return commands_->options().identity; }
  void dial(const std::string& address) final { commands_->dial(address); }
  void stop_dialing(const std::string& address) final { commands_->stop_dialing(address); }
  SendResult send(NodeId peer, Frame frame) final { return commands_->send(peer, std::move(frame)); }
  std::vector<LinkInfo> links() const final { return commands_->links(); }
  Bulk allocate(size_t bytes) final { return commands_->allocate(bytes); }
  bool carries_device_memory(NodeId peer) const final { return commands_->carries_device_memory(peer); }
  ReceiveBufferId expect_bulk(const Bulk& memory) final { return commands_->receive_buffers().add(memory); }

 protected:
  CommandQueue& commands() const { return *commands_; }

 private:
  std::shared_ptr<CommandQueue> commands_;
};

}  // namespace reprise::link

#pragma once

#include <deque>
#include <map>
#include <optional>

#include "transport/link/connection_manager.hpp"
#include "transport/memory/fabric.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise::memory {

/// One node's wire in a `MemoryNetwork`, and the stand-in for the thread that would run it.
class Node final : public link::Wire, public std::enable_shared_from_this<Node> {
 public:
  static std::shared_ptr<Node> make(Fabric& fabric, TransportOptions options,
                                    MemoryNetwork::DeviceCopy device_copy);

  const std::shared_ptr<link::CommandQueue>& desk() const { return desk_; }
  bool is_listening() const { return is_listening_; }
  bool has_ended() const { return is_dead_ || (switchboard_ && switchboard_->has_stopped()); }

  void start(TransportObserver& observer);
  /// Frees the address at once. The links drain as the clock runs on.
  void stop();
  void set_frozen(bool is_frozen);
  void crash();

  link::ConnectionId connect(const std::string& address) override;
  void open(link::ConnectionId id) override;
  void close(link::ConnectionId id) override;
  void send(link::ConnectionId id, link::Bytes packet) override;
  void offer_bulk(link::ConnectionId id, link::TransferId transfer, Bulk bulk) override;
  void receive_bulk(link::ConnectionId id, link::TransferId transfer, Bulk into) override;
  bool carries_device_memory(link::ConnectionId /*id*/) const override { return device_copy_ != nullptr; }

 private:
  using Task = std::function<void(Node&)>;

  struct End {
    std::weak_ptr<Node> peer;
    std::string peer_name;
    bool is_connected = false;
    /// How many of the two ends are known to have called `open`.
    int openings = 0;
    std::map<link::TransferId, Bulk> offered;
  };

  /// What happens at a connection's end, if it is still there.
  using Event = std::function<void(Node&, link::ConnectionId, End&)>;

  const std::string& name() const { return desk_->options().identity.name; }
  /// Now, or when the node runs again.
  void run(Task task);
  void run_backlog();
  void run_after(Duration delay, Task task);
  void wake();
  void tick();

  static Task at_end(link::ConnectionId id, Event event);
  void tell_peer(link::ConnectionId id, Event event, size_t bytes = 0,
                 Fabric::Channel channel = Fabric::Channel::packets);
  void accept(link::ConnectionId id, End end);
  void count_opening(link::ConnectionId id, End& end);
  void lose(link::ConnectionId id, const std::string& reason);

  /// It outlives every node.
  Fabric* fabric_ = nullptr;
  std::shared_ptr<link::CommandQueue> desk_;
  MemoryNetwork::DeviceCopy device_copy_;
  std::optional<link::ConnectionManager> switchboard_;
  std::map<link::ConnectionId, End> ends_;
  std::deque<Task> backlog_;
  bool is_listening_ = true;
  bool is_frozen_ = false;
  bool is_dead_ = false;
  bool is_waking_ = false;
};

}  // namespace reprise::memory

#pragma once

#include <deque>
#include <map>
#include <optional>

#include "transport/link/connection_manager.hpp"
#include "transport/memory/fabric.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise::memory {

/// The `LinkDriver` of one node in a `MemoryNetwork`. It also simulates the node's I/O thread.
class MemoryDriver final : public link::LinkDriver, public std::enable_shared_from_this<MemoryDriver> {
 public:
  static std::shared_ptr<MemoryDriver> make(Fabric& fabric, TransportOptions options,
                                            MemoryNetwork::DeviceCopy device_copy);

  const std::shared_ptr<link::CommandQueue>& commands() const { return commands_; }
  bool is_listening() const { return is_listening_; }
  bool has_ended() const { return is_dead_ || (connection_manager_ && connection_manager_->has_stopped()); }

  void start(TransportObserver& observer);
  /// Frees the address at once. The links drain as the clock advances.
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
  using Task = std::function<void(MemoryDriver&)>;

  /// This node's end of one connection.
  struct ConnectionEnd {
    std::weak_ptr<MemoryDriver> peer;
    std::string peer_name;
    bool is_connected = false;
    /// How many of the two ends are known to have called `open`.
    int open_count = 0;
    std::map<link::TransferId, Bulk> offered;
  };

  /// A callback for one end of a connection. It is dropped if that end has closed.
  using Event = std::function<void(MemoryDriver&, link::ConnectionId, ConnectionEnd&)>;

  const std::string& name() const { return commands_->options().identity.name; }
  /// Runs `task` now or, if the node is frozen or not started, when it next runs.
  void run(Task task);
  void run_backlog();
  void run_after(Duration delay, Task task);
  void wake();
  void tick();

  static Task at_end(link::ConnectionId id, Event event);
  void send_to_peer(link::ConnectionId id, Event event, size_t bytes = 0,
                    Fabric::Traffic traffic = Fabric::Traffic::packets);
  void accept(link::ConnectionId id, ConnectionEnd end);
  void count_open(link::ConnectionId id, ConnectionEnd& end);
  void fail_connection(link::ConnectionId id, const std::string& reason);

  /// It outlives every node.
  Fabric* fabric_ = nullptr;
  std::shared_ptr<link::CommandQueue> commands_;
  MemoryNetwork::DeviceCopy device_copy_;
  std::optional<link::ConnectionManager> connection_manager_;
  std::map<link::ConnectionId, ConnectionEnd> ends_;
  std::deque<Task> backlog_;
  bool is_listening_ = true;
  bool is_frozen_ = false;
  bool is_dead_ = false;
  bool is_waking_ = false;
};

}  // namespace reprise::memory

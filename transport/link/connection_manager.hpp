#pragma once

#include <map>
#include <optional>

#include "schema/util/recent_set.hpp"
#include "transport/link/command_queue.hpp"
#include "transport/link/handshake.hpp"
#include "transport/link/link.hpp"
#include "transport/link/redial_schedule.hpp"
#include "transport/tuning.hpp"

namespace reprise::link {

/// The state machine of all of a node's connections: dialing, handshake, heartbeats and shutdown. It runs on
/// the I/O thread.
///
/// It measures time only in ticks. A process that was frozen or starved gets one tick when it resumes,
/// however long the gap, so its own stall never times out a peer.
class ConnectionManager final : public LinkDriverEvents {
 public:
  ConnectionManager(CommandQueue& commands, LinkDriver& driver, TransportObserver& observer);

  /// Call it every `limits::link_tick`.
  void tick();
  /// Does the pending work. Call it after events and ticks, and when the command queue wakes the I/O thread.
  void flush();

  /// Stops calling the observer, and lets the links send their queued frames. The observer may call it.
  void stop() { observer_ = nullptr; }
  bool has_stopped() const { return is_stopping() && connections_.empty(); }

  void on_accepted(ConnectionId id) override;
  void on_connected(ConnectionId id) override;
  void on_open(ConnectionId id, const std::string& medium) override;
  void on_closed(ConnectionId id, const std::string& reason) override { end(id, reason); }
  void on_packet(ConnectionId id, ByteView packet) override;
  void on_bulk_offered(ConnectionId id, TransferId transfer, size_t bytes,
                       ReceiveBufferId receive_buffer) override;
  void on_bulk_received(ConnectionId id, TransferId transfer) override;
  void on_bulk_sent(ConnectionId id, TransferId transfer) override;

 private:
  /// A chosen connection is `opening` until its first packet shows that the driver can carry traffic.
  enum class Stage { connecting, handshaking, opening, up };

  struct Connection {
    ConnectionId id{};
    Stage stage = Stage::connecting;
    Handshake handshake;
    /// Empty for an incoming connection.
    std::string dialed_address;
    /// Ticks since the stage began or, once the link is up, since the last packet.
    uint32_t idle_ticks = 0;
    std::string medium;
    std::optional<Link> link;

    const NodeIdentity& peer() const { return handshake.peer(); }
  };

  bool is_stopping() const { return observer_ == nullptr; }
  void start_attempts();
  void continue_handshake(Connection& connection, ByteView message);
  void refuse(const Connection& connection, const std::string& cause);
  void choose(Connection& connection);
  void bring_up(Connection& connection);
  void warn_once(const std::string& warning);

  /// Runs `action` on the connection if it still exists. An `Error` from `action` ends the connection.
  void with(ConnectionId id, const auto& action);
  void end(ConnectionId id, const std::string& reason);
  void end_if(const auto& should_end, const std::string& reason);

  CommandQueue& commands_;
  LinkDriver& driver_;
  TransportObserver* observer_;
  RedialSchedule redial_schedule_;
  std::map<ConnectionId, Connection> connections_;
  /// The one connection to each peer that is opening or up.
  std::map<NodeId, ConnectionId> chosen_;
  bool may_dial_ = false;
  uint32_t stopping_ticks_ = 0;
  RecentSet<std::string> warnings_{tuning::remembered_warnings};
};

}  // namespace reprise::link

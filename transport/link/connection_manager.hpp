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

/// A node's connections, from the first try to the end of a link. It lives on the wire's thread.
///
/// It knows time only as ticks. A process that was frozen or starved gets one tick when it runs again,
/// however long it was away, so it never blames a peer for its own silence.
class ConnectionManager final : public WireEvents {
 public:
  ConnectionManager(CommandQueue& desk, Wire& wire, TransportObserver& observer);

  /// Call it every `limits::link_tick`.
  void tick();
  /// Acts on what has happened. Call it after events and ticks, and when the desk wakes the wire.
  void flush();

  /// Silences the observer, and lets the links send what they hold. The observer may call it.
  void stop() { observer_ = nullptr; }
  bool has_stopped() const { return is_stopping() && connections_.empty(); }

  void on_accepted(ConnectionId id) override;
  void on_connected(ConnectionId id) override;
  void on_open(ConnectionId id, const std::string& medium) override;
  void on_closed(ConnectionId id, const std::string& reason) override;
  void on_packet(ConnectionId id, ByteView packet) override;
  void on_bulk_offered(ConnectionId id, TransferId transfer, size_t bytes, ReceiveBufferId landing) override;
  void on_bulk_received(ConnectionId id, TransferId transfer) override;
  void on_bulk_sent(ConnectionId id, TransferId transfer) override;

 private:
  /// A chosen connection is `opening` until its first packet shows that the wire works.
  enum class Stage { connecting, greeting, opening, up };

  struct Connection {
    ConnectionId id{};
    Stage stage = Stage::connecting;
    Handshake handshake;
    /// Empty if the peer dialled.
    std::string dialled;
    /// Ticks since the stage began or, on a link, since the last packet.
    uint32_t quiet_ticks = 0;
    std::string medium;
    std::optional<Link> link;

    const NodeIdentity& peer() const { return handshake.peer(); }
  };

  bool is_stopping() const { return observer_ == nullptr; }
  void start_tries();
  void greet(Connection& connection, ByteView message);
  void refuse(const Connection& connection, const std::string& cause);
  void choose(Connection& connection);
  void bring_up(Connection& connection);
  void warn_once(const std::string& warning);

  /// Runs `action` on the connection, if it is still there, and ends it if that throws an `Error`.
  void with(ConnectionId id, const auto& action);
  void end(ConnectionId id, const std::string& reason);
  void end_if(const auto& is_doomed, const std::string& reason);

  CommandQueue& desk_;
  Wire& wire_;
  TransportObserver* observer_;
  RedialSchedule dialler_;
  std::map<ConnectionId, Connection> connections_;
  /// The one connection to each peer that is opening or up.
  std::map<NodeId, ConnectionId> chosen_;
  bool may_dial_ = false;
  uint32_t stopping_ticks_ = 0;
  RecentSet<std::string> warnings_{tuning::remembered_refusals};
};

}  // namespace reprise::link

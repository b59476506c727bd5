#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "transport/bulk.hpp"

namespace reprise::link {

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;

/// A driver never reuses one.
enum class ConnectionId : uint64_t {};
/// The sender numbers a connection's bulk transfers from 1.
enum class TransferId : uint64_t {};

/// The interface between the link protocol and a network (UCX, or the in-memory one): connections that carry
/// packets whole and in order, and bulk transfers beside them. It is used on one thread. No call blocks or
/// reports an event before it returns, and a call on a connection that has ended does nothing.
class LinkDriver {
 public:
  virtual ~LinkDriver() = default;

  /// Results in `on_connected`, or in `on_closed` at most `tuning::connect_ticks` after the name is resolved,
  /// for each of its addresses.
  virtual ConnectionId connect(const std::string& address) = 0;
  /// Upgrades an authenticated connection. Until both ends call this, it carries only small packets and uses
  /// few resources. Send nothing between this call and `on_open`.
  virtual void open(ConnectionId connection) = 0;
  /// No more events are reported for the connection. If it was open, packets in flight may be lost.
  virtual void close(ConnectionId connection) = 0;

  virtual void send(ConnectionId connection, Bytes packet) = 0;
  /// Starts a rendezvous transfer: the data moves only when the peer calls `receive_bulk`. The driver holds
  /// each end's `Bulk` for as long as it may access it.
  virtual void offer_bulk(ConnectionId connection, TransferId transfer, Bulk bulk) = 0;
  virtual void receive_bulk(ConnectionId connection, TransferId transfer, Bulk into) = 0;
  /// Whether those two calls accept device memory. Call it once the connection is open.
  virtual bool carries_device_memory(ConnectionId /*connection*/) const { return false; }
};

/// The callbacks through which a `LinkDriver` reports to the link protocol.
class LinkDriverEvents {
 public:
  virtual ~LinkDriverEvents() = default;

  virtual void on_accepted(ConnectionId connection) = 0;
  virtual void on_connected(ConnectionId connection) = 0;
  virtual void on_open(ConnectionId connection, const std::string& medium) = 0;
  virtual void on_closed(ConnectionId connection, const std::string& reason) = 0;

  /// On an open connection the packet is aligned to 8 bytes.
  virtual void on_packet(ConnectionId connection, ByteView packet) = 0;
  virtual void on_bulk_offered(ConnectionId connection, TransferId transfer, size_t bytes,
                               ReceiveBufferId receive_buffer) = 0;
  virtual void on_bulk_received(ConnectionId connection, TransferId transfer) = 0;
  virtual void on_bulk_sent(ConnectionId connection, TransferId transfer) = 0;
};

}  // namespace reprise::link

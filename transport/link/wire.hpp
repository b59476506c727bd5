#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "transport/bulk.hpp"

namespace reprise::link {

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;

/// A wire never uses one twice.
enum class ConnectionId : uint64_t {};
/// The sender numbers a connection's bulk transfers from 1.
enum class TransferId : uint64_t {};

/// What the link protocol needs of a network: connections that carry packets whole and in order, and bulk
/// memory beside them. It is used on one thread. No call waits or reports an event before it returns, and a
/// call on a connection that has ended does nothing.
class Wire {
 public:
  virtual ~Wire() = default;

  /// Leads to `on_connected`, or to `on_closed` once the name is resolved and `tuning::connect_ticks` pass.
  virtual ConnectionId connect(const std::string& address) = 0;
  /// Until both ends trust the other and call this, a connection carries only small packets, and costs
  /// little. Nothing is sent between this call and `on_open`.
  virtual void open(ConnectionId connection) = 0;
  /// Nothing more is heard of the connection. If it was open, packets under way may be lost.
  virtual void close(ConnectionId connection) = 0;

  virtual void send(ConnectionId connection, Bytes packet) = 0;
  /// The memory stays where it is until the peer calls `receive_bulk`. The wire holds each end's `Bulk` for
  /// as long as it may touch it.
  virtual void offer_bulk(ConnectionId connection, TransferId transfer, Bulk bulk) = 0;
  virtual void receive_bulk(ConnectionId connection, TransferId transfer, Bulk into) = 0;
  /// Whether the `Bulk` of those two may be on a device. Asked once the connection is open.
  virtual bool carries_device_memory(ConnectionId /*connection*/) const { return false; }
};

class WireEvents {
 public:
  virtual ~WireEvents() = default;

  virtual void on_accepted(ConnectionId connection) = 0;
  virtual void on_connected(ConnectionId connection) = 0;
  virtual void on_open(ConnectionId connection, const std::string& medium) = 0;
  virtual void on_closed(ConnectionId connection, const std::string& reason) = 0;

  /// On an open connection the packet is aligned to 8 bytes.
  virtual void on_packet(ConnectionId connection, ByteView packet) = 0;
  virtual void on_bulk_offered(ConnectionId connection, TransferId transfer, size_t bytes,
                               ReceiveBufferId landing) = 0;
  virtual void on_bulk_received(ConnectionId connection, TransferId transfer) = 0;
  virtual void on_bulk_sent(ConnectionId connection, TransferId transfer) = 0;
};

}  // namespace reprise::link

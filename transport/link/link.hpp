#pragma once

#include <functional>

#include "transport/link/inbox.hpp"
#include "transport/link/outbox.hpp"

namespace reprise::link {

/// The protocol on one open connection: packets, credit-based flow control, heartbeats and bulk transfers. A
/// protocol violation throws an `Error`.
class Link {
 public:
  using Deliver = std::function<void(Frame)>;

  Link(LinkDriver& driver, ConnectionId connection, BulkPool& receive_pool, Deliver deliver);

  /// The only part of a link that other threads may use.
  const std::shared_ptr<Outbox>& outbox() const { return outbox_; }

  void on_packet(ByteView packet);
  void on_bulk_offered(TransferId transfer, size_t bytes, Bulk into = {}) {
    inbox_.add_offer(transfer, bytes, std::move(into));
  }
  void on_bulk_received(TransferId transfer);
  void on_bulk_sent(TransferId transfer) { outbox_->finish_transfer(transfer); }

  /// Sends all that the credits allow, and accepts the bulk transfers that the pool has room for.
  void flush();
  void send_heartbeat();
  /// Tells the peer that no more frames will come. Does nothing while frames are queued, or a second time.
  void announce_shutdown();
  /// Whether the peer has announced its shutdown and all its frames have been delivered.
  bool has_ended() const { return received_shutdown_ && !inbox_.awaits_bulk(); }

 private:
  void send_packet(std::span<const Outbox::Record> records);

  LinkDriver& driver_;
  ConnectionId connection_;
  BulkPool& receive_pool_;
  Deliver deliver_;
  std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
  Inbox inbox_;
  /// Empty between flushes; kept for its capacity.
  std::vector<Outbox::Record> batch_;

  uint32_t packets_sent_ = 0;
  uint32_t packets_received_ = 0;
  uint64_t cost_sent_ = 0;
  uint64_t cost_received_ = 0;
  uint64_t credit_sent_ = 0;
  uint64_t credit_received_ = 0;
  bool sent_shutdown_ = false;
  bool received_shutdown_ = false;
};

}  // namespace reprise::link

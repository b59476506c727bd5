#pragma once

#include <deque>
#include <map>
#include <optional>

#include "transport/bulk_pool.hpp"
#include "transport/link/packet.hpp"
#include "transport/transport.hpp"

namespace reprise::link {

/// Reassembles one link's incoming frames from their records and their bulk transfers. A protocol violation
/// throws an `Error`.
class Inbox {
 public:
  struct AcceptedTransfer {
    TransferId transfer{};
    Bulk into;
  };

  /// The frame that this record completes, if any.
  std::optional<Frame> add_record(const RecordHeader& header, ByteView body);

  /// Queues a transfer that the peer has offered. One with a reserved buffer, `into`, goes to the front.
  void add_offer(TransferId transfer, size_t bytes, Bulk into = {});
  /// Allocates a buffer for the first queued offer. While the pool is full, the sender waits.
  std::optional<AcceptedTransfer> accept_offer(BulkPool& pool);
  /// The frame that this transfer completes, if any.
  std::optional<Frame> finish_transfer(TransferId transfer);

  /// Whether a frame has arrived and its bulk data has not.
  bool awaits_bulk() const;

 private:
  struct OfferedTransfer {
    TransferId transfer{};
    size_t bytes = 0;
    Bulk into;
  };

  struct Transfer {
    Bulk bulk;
    bool has_arrived = false;
    std::optional<Frame> frame;
  };

  /// The scope in which frames are ordered: a flow, or `nullopt` for the control lane.
  using OrderingKey = std::optional<Flow>;

  void add_part(const OrderingKey& key, ByteView part);
  std::optional<Frame> join_bulk(Frame frame, TransferId transfer);

  std::map<OrderingKey, Bytes> unfinished_;
  size_t unfinished_bytes_ = 0;
  std::deque<OfferedTransfer> offers_;
  std::map<TransferId, Transfer> transfers_;
};

/// Makes the frame own `body`.
void set_owned_body(Frame& frame, Bytes body);

}  // namespace reprise::link

#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "transport/link/packet.hpp"
#include "transport/transport.hpp"

namespace reprise::link {

/// The frames that wait to leave by one link. Thread-safe.
///
/// A frame with bulk memory waits in a queue of its own, and joins the others only when that memory has been
/// sent. So its arrival vouches for the memory: a receiver that wakes from a freeze, and reads a buffer that
/// the sender has given up on and reused, never gets the frame.
class Outbox {
 public:
  struct Record {
    RecordHeader header;
    const std::byte* body = nullptr;
    std::shared_ptr<const void> body_owner;
  };

  struct Transfer {
    TransferId id{};
    Bulk bulk;
  };

  /// False if the queue is full.
  bool push(Frame frame);
  bool empty() const;

  /// Adds about a packet's worth to `records`.
  void take(std::vector<Record>& records, bool control_only);

  /// The next bulk memory to offer, unless enough are under way.
  std::optional<Transfer> start_transfer();
  void finish_transfer(TransferId transfer);

 private:
  void push_records(Frame frame, RecordKind kind, TransferId transfer);

  mutable std::mutex mutex_;
  LaneQueue<Record> records_;
  LaneQueue<Frame> with_bulk_;
  std::map<TransferId, Frame> under_way_;
  uint64_t transfers_started_ = 0;
};

}  // namespace reprise::link

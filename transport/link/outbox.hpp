#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "transport/link/packet.hpp"
#include "transport/transport.hpp"

namespace reprise::link {

/// The send queue of one link. Thread-safe.
///
/// A frame with bulk data waits in a separate queue, and joins the others only after that data has been sent.
/// So the frame's arrival confirms that the data is valid: a receiver that resumes from a freeze, and reads a
/// buffer that the sender has since reused, never gets the frame.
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

  /// The next bulk transfer to offer, unless the maximum are in flight.
  std::optional<Transfer> start_transfer();
  void finish_transfer(TransferId transfer);

 private:
  void push_records(Frame frame, RecordKind kind, TransferId transfer);

  mutable std::mutex mutex_;
  LaneQueue<Record> records_;
  LaneQueue<Frame> with_bulk_;
  std::map<TransferId, Frame> in_flight_;
  uint64_t transfers_started_ = 0;
};

}  // namespace reprise::link

#include "transport/link/outbox.hpp"

#include <utility>

#include "schema/limits.hpp"

namespace reprise::link {

bool Outbox::push(Frame frame) {
  const std::scoped_lock lock(mutex_);
  if (!records_.has_room(frame.lane, frame.flow, frame.body.size())) return false;
  if (frame.bulk.size() == 0) {
    const RecordKind kind = frame.bulk ? RecordKind::frame_with_bulk : RecordKind::frame;
    push_records(std::move(frame), kind, TransferId{});
    return true;
  }

  const Lane lane = frame.lane;
  const Flow flow = frame.flow;
  const size_t bytes = frame.body.size() + frame.bulk.size();
  if (!with_bulk_.has_room(lane, flow, bytes)) return false;
  with_bulk_.push(lane, flow, bytes, std::move(frame));
  return true;
}

bool Outbox::empty() const {
  const std::scoped_lock lock(mutex_);
  return records_.empty() && with_bulk_.empty() && in_flight_.empty();
}

void Outbox::take(std::vector<Record>& records, bool control_only) {
  const std::scoped_lock lock(mutex_);
  for (size_t bytes = 0; bytes < part_bytes;) {
    std::optional<Record> record = control_only ? records_.pop_control() : records_.pop();
    if (!record) return;
    bytes += sizeof(RecordHeader) + record->header.body_bytes;
    records.push_back(std::move(*record));
  }
}

std::optional<Outbox::Transfer> Outbox::start_transfer() {
  const std::scoped_lock lock(mutex_);
  if (with_bulk_.empty() || in_flight_.size() >= limits::link_bulk_transfers) return std::nullopt;
  const TransferId id{++transfers_started_};
  Frame& frame = in_flight_[id] = *with_bulk_.pop();
  return Transfer{id, std::exchange(frame.bulk, {})};
}

void Outbox::finish_transfer(TransferId transfer) {
  const std::scoped_lock lock(mutex_);
  if (auto entry = in_flight_.extract(transfer)) {
    push_records(std::move(entry.mapped()), RecordKind::frame_with_bulk, transfer);
  }
}

void Outbox::push_records(Frame frame, RecordKind kind, TransferId transfer) {
  RecordHeader header{.kind = RecordKind::part,
                      .lane = frame.lane,
                      .call_class = frame.flow.call_class,
                      .body_bytes = part_bytes,
                      .tenant = frame.flow.tenant,
                      .flow_id = frame.flow.id,
                      .weights = frame.flow.weights,
                      .transfer = transfer,
                      .envelope = frame.envelope};
  ByteView rest = frame.body;
  for (; rest.size() > part_bytes; rest = rest.subspan(part_bytes)) {
    records_.push(frame.lane, frame.flow, part_bytes, {header, rest.data(), frame.body_owner});
  }
  header.kind = kind;
  header.body_bytes = static_cast<uint32_t>(rest.size());
  records_.push(frame.lane, frame.flow, rest.size(), {header, rest.data(), std::move(frame.body_owner)});
}

}  // namespace reprise::link

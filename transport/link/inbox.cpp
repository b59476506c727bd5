#include "transport/link/inbox.hpp"

#include "schema/limits.hpp"
#include "transport/link/bytes.hpp"

namespace reprise::link {

void set_owned_body(Frame& frame, Bytes body) {
  auto owner = std::make_shared<const Bytes>(std::move(body));
  frame.body = *owner;
  frame.body_owner = std::move(owner);
}

std::optional<Frame> Inbox::add_record(const RecordHeader& header, ByteView body) {
  if (header.kind > RecordKind::frame_with_bulk || header.lane > Lane::control ||
      header.call_class > CallClass::batch) {
    throw Error::invalid("a record has an unknown kind, lane or class");
  }
  if (body.size() % word_bytes != 0 || body.size() > part_bytes ||
      (header.kind == RecordKind::part && body.size() != part_bytes)) {
    throw Error::invalid("a record has a wrong length");
  }

  const OrderingKey key = header.lane == Lane::control ? OrderingKey{} : header.flow();
  if (header.kind == RecordKind::part) {
    add_part(key, body);
    return std::nullopt;
  }

  Frame frame{header.lane, header.flow(), header.envelope, body};
  if (unfinished_.contains(key)) {
    add_part(key, body);
    set_owned_body(frame, std::move(unfinished_.extract(key).mapped()));
    unfinished_bytes_ -= frame.body.size();
  }
  if (header.kind == RecordKind::frame) return frame;
  return join_bulk(std::move(frame), header.transfer);
}

void Inbox::add_part(const OrderingKey& key, ByteView part) {
  Bytes& body = unfinished_[key];
  unfinished_bytes_ += part.size();
  if (body.size() + part.size() > limits::frame_body_bytes)
    throw Error::invalid("a frame is over the size limit");
  if (unfinished_bytes_ > limits::link_unfinished_bytes)
    throw Error::invalid("too many frames are unfinished");
  append_bytes(body, part);
}

std::optional<Frame> Inbox::join_bulk(Frame frame, TransferId transfer) {
  if (transfer == TransferId{}) {
    frame.bulk = Bulk::on_heap(0);
    return frame;
  }
  const auto found = transfers_.find(transfer);
  if (found == transfers_.end() || found->second.frame) {
    throw Error::invalid("a frame names bulk memory that was not sent");
  }
  if (found->second.has_arrived) {
    frame.bulk = std::move(transfers_.extract(found).mapped().bulk);
    return frame;
  }
  if (!frame.body_owner) set_owned_body(frame, {frame.body.begin(), frame.body.end()});
  found->second.frame = std::move(frame);
  return std::nullopt;
}

void Inbox::add_offer(TransferId transfer, size_t bytes, Bulk into) {
  if (bytes > limits::bulk_bytes) throw Error::invalid("bulk memory is over the size limit");
  if (offers_.size() >= limits::link_bulk_transfers)
    throw Error::invalid("too many bulk transfers are pending");
  const auto place = into ? offers_.begin() : offers_.end();
  offers_.insert(place, {transfer, bytes, std::move(into)});
}

std::optional<Inbox::AcceptedTransfer> Inbox::accept_offer(BulkPool& pool) {
  if (offers_.empty()) return std::nullopt;
  const OfferedTransfer& offer = offers_.front();
  AcceptedTransfer accepted{offer.transfer, offer.into ? offer.into : pool.try_allocate(offer.bytes)};
  if (!accepted.into) return std::nullopt;
  offers_.pop_front();
  transfers_[accepted.transfer] = {accepted.into};
  return accepted;
}

std::optional<Frame> Inbox::finish_transfer(TransferId transfer) {
  const auto found = transfers_.find(transfer);
  if (found == transfers_.end()) throw Error::invalid("bulk memory came twice");
  found->second.has_arrived = true;
  if (!found->second.frame) return std::nullopt;

  Transfer finished = std::move(transfers_.extract(found).mapped());
  finished.frame->bulk = std::move(finished.bulk);
  return std::move(finished.frame);
}

bool Inbox::awaits_bulk() const {
  return std::ranges::any_of(transfers_, [](const auto& entry) { return entry.second.frame.has_value(); });
}

}  // namespace reprise::link

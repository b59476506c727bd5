#include "transport/link/link.hpp"

#include "schema/limits.hpp"
#include "transport/link/bytes.hpp"

namespace reprise::link {

Link::Link(LinkDriver& driver, ConnectionId connection, BulkPool& receive_pool, Deliver deliver)
    : driver_(driver), connection_(connection), receive_pool_(receive_pool), deliver_(std::move(deliver)) {}

void Link::on_packet(ByteView packet) {
  ByteReader reader(packet);
  const auto header = reader.read<PacketHeader>();
  if (header.sequence != packets_received_++) throw Error::invalid("a packet is out of sequence");
  if (header.credit < credit_received_ || header.credit > cost_sent_) {
    throw Error::invalid("a packet gives credit for what was not sent");
  }
  credit_received_ = header.credit;
  cost_received_ += packet_cost(packet.size());
  received_shutdown_ |= header.is_last != 0;

  while (!reader.empty()) {
    const auto record = reader.read<RecordHeader>();
    if (auto frame = inbox_.add_record(record, reader.read_bytes(record.body_bytes)))
      deliver_(std::move(*frame));
  }
}

void Link::on_bulk_received(TransferId transfer) {
  if (auto frame = inbox_.finish_transfer(transfer)) deliver_(std::move(*frame));
}

void Link::flush() {
  while (cost_sent_ - credit_received_ < 2 * limits::link_window_bytes) {
    outbox_->take(batch_, /*control_only=*/cost_sent_ - credit_received_ >= limits::link_window_bytes);
    if (batch_.empty()) break;
    send_packet(batch_);
    batch_.clear();
  }
  if (cost_received_ - credit_sent_ >= limits::link_window_bytes / 4) send_heartbeat();

  while (auto transfer = outbox_->start_transfer()) {
    driver_.offer_bulk(connection_, transfer->id, std::move(transfer->bulk));
  }
  while (auto accepted = inbox_.accept_offer(receive_pool_)) {
    driver_.receive_bulk(connection_, accepted->transfer, std::move(accepted->into));
  }
}

void Link::send_heartbeat() {
  send_packet({});
}

void Link::announce_shutdown() {
  if (sent_shutdown_ || !outbox_->empty()) return;
  sent_shutdown_ = true;
  send_heartbeat();
}

void Link::send_packet(std::span<const Outbox::Record> records) {
  size_t size = sizeof(PacketHeader);
  for (const Outbox::Record& record : records) size += sizeof(RecordHeader) + record.header.body_bytes;

  Bytes packet;
  packet.reserve(size);
  credit_sent_ = cost_received_;
  append(packet, PacketHeader{packets_sent_++, sent_shutdown_ ? 1U : 0U, credit_sent_});
  for (const Outbox::Record& record : records) {
    append(packet, record.header);
    append_bytes(packet, {record.body, record.header.body_bytes});
  }
  cost_sent_ += packet_cost(size);
  driver_.send(connection_, std::move(packet));
}

}  // namespace reprise::link

#include "apps/sim/faults/tap.hpp"

#include "schema/blocks.capnp.h"

namespace reprise::sim::faults {
namespace {

// Word offsets in an envelope, as `Network` in actors/runtime writes it.
constexpr size_t receiver_word = 0;
constexpr size_t sender_word = 1;
constexpr size_t type_word = 2;

Message message_in(const Frame& frame, NodeId from) {
  Message message = Message::parse(frame.envelope[type_word], frame.body);
  message.flow = frame.flow;
  message.sender = {from, frame.envelope[sender_word]};
  message.bulk = frame.bulk;
  return message;
}

class TappedTransport final : public Transport, private TransportObserver {
 public:
  TappedTransport(std::unique_ptr<Transport> inner, std::vector<std::unique_ptr<Tap>> taps)
      : taps_(std::move(taps)), inner_(std::move(inner)) {}

  const NodeIdentity& identity() const override { return inner_->identity(); }
  void stop() override { inner_->stop(); }
  void dial(const std::string& address) override { inner_->dial(address); }
  void stop_dialing(const std::string& address) override { inner_->stop_dialing(address); }
  std::vector<LinkInfo> links() const override { return inner_->links(); }
  bool carries_device_memory(NodeId peer) const override { return inner_->carries_device_memory(peer); }
  ReceiveBufferId expect_bulk(const Bulk& memory) override { return inner_->expect_bulk(memory); }

  void start(TransportObserver& observer) override {
    observer_ = &observer;
    inner_->start(*this);
  }

  SendResult send(NodeId peer, Frame frame) override {
    Message message = message_in(frame, identity().id);
    for (const auto& tap : taps_) {
      if (!tap->on_sending({peer, frame.envelope[receiver_word]}, message)) return SendResult::accepted;
    }
    frame.body = message.bytes();
    frame.body_owner = message.bytes_owner();
    frame.bulk = std::move(message.bulk);
    return inner_->send(peer, std::move(frame));
  }

  Bulk allocate(size_t bytes) override {
    Bulk bulk = inner_->allocate(bytes);
    for (const auto& tap : taps_) tap->on_bulk(bulk);
    return bulk;
  }

 private:
  void on_link_up(const LinkInfo& link) override {
    for (const auto& tap : taps_) tap->on_link_up(link.peer.id);
    observer_->on_link_up(link);
  }

  void on_link_down(NodeId peer, const std::string& reason) override {
    observer_->on_link_down(peer, reason);
  }

  void on_refused(const std::string& address, const std::string& reason) override {
    observer_->on_refused(address, reason);
  }

  void on_frame(NodeId peer, Frame frame) override {
    const bool is_block_event = frame.envelope[type_word] == capnp::typeId<wire::BlockEvent>();
    for (const auto& tap : taps_) {
      if (is_block_event) tap->on_block_event_received(message_in(frame, peer));
      if (frame.bulk) tap->on_bulk(frame.bulk);
    }
    observer_->on_frame(peer, std::move(frame));
  }

  std::vector<std::unique_ptr<Tap>> taps_;
  std::unique_ptr<Transport> inner_;
  TransportObserver* observer_ = nullptr;
};

}  // namespace

std::unique_ptr<Transport> tapped(std::unique_ptr<Transport> transport,
                                  std::vector<std::unique_ptr<Tap>> taps) {
  return std::make_unique<TappedTransport>(std::move(transport), std::move(taps));
}

}  // namespace reprise::sim::faults

// The link protocol, given input that no correct peer would send.

#include "schema/limits.hpp"
#include "tests/error_of.hpp"
#include "tests/transport/testbed.hpp"
#include "transport/link/bytes.hpp"
#include "transport/link/handshake.hpp"
#include "transport/link/link.hpp"

namespace reprise::link {
namespace {

using testing::HasSubstr;
using Outcome = Handshake::Outcome;
using Role = Handshake::Role;

class Handshakes : public testing::Test {
 protected:
  TransportOptions low{{NodeId{1}, "low", "low:1"}, "the secret"};
  TransportOptions high{{NodeId{2}, "high", "high:1"}, "the secret"};
  Handshake initiator{Role::initiator, low};
  Handshake listener{Role::listener, high};
};

TEST_F(Handshakes, TheLowerIdDecides) {
  const Bytes proof = *initiator.receive(*listener.receive(initiator.hello()).reply).reply;
  const Handshake::Step answer = listener.receive(proof);
  EXPECT_EQ(answer.outcome, Outcome::pending);
  EXPECT_EQ(initiator.receive(*answer.reply).outcome, Outcome::ours_to_decide);
  EXPECT_EQ(listener.receive(Handshake::decision(true)).outcome, Outcome::chosen);
  EXPECT_EQ(listener.peer().name, "low");
}

TEST_F(Handshakes, BothEndsNameAVersionThatIsTwoApart) {
  high.protocol_version_offset = 2;
  Handshake newer(Role::listener, high);
  const Handshake::Step answer = newer.receive(initiator.hello());
  for (const Handshake::Step& step : {answer, initiator.receive(*answer.reply)}) {
    EXPECT_EQ(step.outcome, Outcome::refused);
    EXPECT_THAT(step.cause, HasSubstr("version " + std::to_string(protocol_version + 2)));
  }
}

TEST_F(Handshakes, AProofIsGoodForOneConnectionAndOneDirection) {
  const Bytes proof = *initiator.receive(*listener.receive(initiator.hello()).reply).reply;
  Handshake later(Role::listener, high);
  later.receive(initiator.hello());
  const Handshake::Step replayed = later.receive(proof);
  EXPECT_EQ(replayed.outcome, Outcome::refused);
  EXPECT_EQ(replayed.reply->size(), 1);
  EXPECT_EQ(initiator.receive(proof).outcome, Outcome::refused);
}

TEST_F(Handshakes, NoByteOfAHelloCanBeChangedOrLeftOut) {
  const auto authenticates_with = [&](const Bytes& hello) {
    Handshake own_initiator = initiator;
    Handshake own_listener = listener;
    error_of([&] {
      const Handshake::Step answer = own_listener.receive(hello);
      if (answer.outcome == Outcome::pending)
        own_listener.receive(*own_initiator.receive(*answer.reply).reply);
    });
    return own_listener.is_authenticated();
  };
  EXPECT_TRUE(authenticates_with(initiator.hello()));
  for (size_t index = 0; index < initiator.hello().size(); ++index) {
    Bytes hello = initiator.hello();
    hello[index] ^= std::byte{4};
    EXPECT_FALSE(authenticates_with(hello));
    hello.resize(index);
    EXPECT_FALSE(authenticates_with(hello));
  }
}

/// A driver that records the packets that it is given.
class RecordingDriver final : public LinkDriver {
 public:
  ConnectionId connect(const std::string&) override { return {}; }
  void open(ConnectionId) override {}
  void close(ConnectionId) override {}
  void send(ConnectionId, Bytes packet) override { packets.push_back(std::move(packet)); }
  void offer_bulk(ConnectionId, TransferId, Bulk) override {}
  void receive_bulk(ConnectionId, TransferId, Bulk) override {}

  std::vector<Bytes> packets;
};

class Links : public testing::Test {
 protected:
  Link make_link() {
    return {driver, {}, *pool, [this](Frame frame) { delivered.push_back(std::move(frame)); }};
  }

  static Bytes packet_of(const RecordHeader& record, size_t body_bytes, PacketHeader header = {}) {
    Bytes packet;
    append(packet, header);
    append(packet, record);
    packet.resize(packet.size() + body_bytes);
    return packet;
  }

  std::string error_for(const Bytes& packet) {
    return error_of([&] { make_link().on_packet(packet); });
  }

  RecordingDriver driver;
  std::shared_ptr<BulkPool> pool = std::make_shared<BulkPool>(1 << 20);
  std::vector<Frame> delivered;
};

TEST_F(Links, RejectEachKindOfMalformedPacket) {
  EXPECT_THAT(error_for(Bytes(3)), HasSubstr("cut short"));
  EXPECT_THAT(error_for(packet_of({}, 0, {.sequence = 1})), HasSubstr("sequence"));
  EXPECT_THAT(error_for(packet_of({}, 0, {.credit = 1})), HasSubstr("credit"));
  EXPECT_THAT(error_for(packet_of({.body_bytes = 16}, 8)), HasSubstr("cut short"));
  EXPECT_THAT(error_for(packet_of({.body_bytes = 7}, 7)), HasSubstr("length"));
  EXPECT_THAT(error_for(packet_of({.kind = RecordKind::part}, 0)), HasSubstr("length"));
  EXPECT_THAT(error_for(packet_of({.kind = RecordKind{3}}, 0)), HasSubstr("unknown"));
  EXPECT_THAT(error_for(packet_of({.lane = Lane{3}}, 0)), HasSubstr("unknown"));
  EXPECT_THAT(error_for(packet_of({.call_class = CallClass{3}}, 0)), HasSubstr("unknown"));
  EXPECT_THAT(error_for(packet_of({.kind = RecordKind::frame_with_bulk, .transfer = TransferId{1}}, 0)),
              HasSubstr("not sent"));
  EXPECT_TRUE(delivered.empty());
}

TEST_F(Links, BoundWhatAPeerCanMakeThemHold) {
  Inbox inbox;
  const Bytes part(part_bytes);
  const auto send_parts = [&] {
    for (size_t sent = 0; sent <= limits::frame_body_bytes; sent += part_bytes) {
      inbox.add_record({.kind = RecordKind::part}, part);
    }
  };
  const auto make_offers = [&] {
    for (size_t offer = 0; offer <= limits::link_bulk_transfers; ++offer)
      inbox.add_offer(TransferId{offer + 1}, 8);
  };
  EXPECT_THAT(error_of(send_parts), HasSubstr("over the size limit"));
  EXPECT_THAT(error_of([&] { inbox.add_offer({}, limits::bulk_bytes + 1); }),
              HasSubstr("over the size limit"));
  EXPECT_THAT(error_of(make_offers), HasSubstr("too many bulk transfers"));
}

TEST_F(Links, DeliverBulkMemoryOnlyWhenBothEndsHaveFinished) {
  constexpr TransferId transfer{1};
  for (const bool bulk_arrives_first : {true, false}) {
    driver.packets.clear();
    delivered.clear();
    Link sender = make_link();
    Link receiver = make_link();
    Frame frame = numbered(7);
    frame.bulk = Bulk::on_heap(100);
    sender.outbox()->push(frame);
    sender.flush();
    receiver.on_bulk_offered(transfer, 100);
    receiver.flush();
    if (bulk_arrives_first) receiver.on_bulk_received(transfer);
    EXPECT_TRUE(driver.packets.empty() && delivered.empty());

    sender.on_bulk_sent(transfer);
    sender.flush();
    receiver.on_packet(std::exchange(driver.packets.at(0), {}));
    ASSERT_EQ(delivered.size(), bulk_arrives_first ? 1 : 0);
    if (!bulk_arrives_first) {
      receiver.on_bulk_received(transfer);
      EXPECT_TRUE(std::ranges::equal(delivered.at(0).body, frame.body));
    }
    EXPECT_EQ(delivered.at(0).bulk.bytes().size(), 100);
  }
}

}  // namespace
}  // namespace reprise::link

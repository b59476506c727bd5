#include <gtest/gtest.h>

#include "actors/runtime/message.hpp"
#include "tests/formats/null_link_driver.hpp"
#include "tests/fuzz/target.hpp"
#include "transport/link/handshake.hpp"
#include "transport/link/link.hpp"

namespace reprise::fuzz {
namespace {

/// A peer without the secret must not get a link.
void check_handshake(link::ByteView hello) {
  const TransportOptions self{{NodeId{1}, "a", "a:1"}, "a secret that the fuzzer cannot use"};
  link::Handshake handshake(link::Handshake::Role::listener, self);
  if (const auto step = handshake.receive(hello); step.outcome == link::Handshake::Outcome::refused)
    throw Error::invalid(step.cause);
  link::Bytes proof(hello.end() - 33, hello.end());
  proof.front() = std::byte{1};
  EXPECT_EQ(handshake.receive(proof).outcome, link::Handshake::Outcome::refused);
}

/// A parsed message is read without checks, so its copy must be valid too.
void parse_twice(const Frame& frame) {
  const Message message = Message::parse(frame.envelope[2], frame.body);
  EXPECT_TRUE(std::ranges::equal(Message::parse(message.type(), message.bytes()).bytes(), message.bytes()));
}

}  // namespace

/// A hello, or the first packet of an open link, on which the peer has offered bulk memory.
void read_packet(std::string_view input) {
  std::vector<uint64_t> aligned(input.size() / sizeof(uint64_t) + 1);
  input.copy(reinterpret_cast<char*>(aligned.data()), input.size());
  const link::ByteView packet = std::as_bytes(std::span(aligned)).first(input.size());
  if (input.starts_with("REPRISE")) return check_handshake(packet);

  static const auto pool = std::make_shared<BulkPool>(size_t{1} << 20);
  NullLinkDriver wire;
  link::Link link(wire, {}, *pool, parse_twice);
  link.on_bulk_offered(link::TransferId{1}, 100);
  link.flush();
  link.on_packet(packet);
  link.on_bulk_received(link::TransferId{1});
}

}  // namespace reprise::fuzz

#include "transport/link/handshake.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "schema/limits.hpp"
#include "transport/link/bytes.hpp"

namespace reprise::link {
namespace {

/// Every version's hello begins with the magic, the role and the version.
constexpr std::array<char, 7> magic{'R', 'E', 'P', 'R', 'I', 'S', 'E'};

enum class Tag : uint8_t { proof = 1, refusal, chosen, redundant };
using Nonce = std::array<unsigned char, 32>;

Bytes tagged(Tag tag) {
  return {static_cast<std::byte>(tag)};
}

Bytes write_hello(Handshake::Role role, uint32_t version, const NodeIdentity& identity) {
  Nonce nonce{};
  ensure(RAND_bytes(nonce.data(), nonce.size()) == 1, "the system gives random bytes");
  Bytes hello;
  append(hello, magic);
  append(hello, role);
  append(hello, version);
  append(hello, nonce);
  append(hello, identity.id);
  append_text(hello, identity.name);
  append_text(hello, identity.address);
  return hello;
}

}  // namespace

void check_identity(const NodeIdentity& identity) {
  if (identity.id == NodeId{}) throw Error::invalid("a node's id cannot be zero");
  if (write_hello(Handshake::Role::initiator, 0, identity).size() > limits::handshake_message_bytes) {
    throw Error::invalid(fmt::format("the node name {} is too long", in_quotes(identity.name)));
  }
}

Handshake::Handshake(Role role, const TransportOptions& self)
    : role_(role),
      self_(self),
      version_(protocol_version + self.protocol_version_offset),
      own_hello_(write_hello(role, version_, self.identity)) {}

Handshake::Step Handshake::receive(ByteView message) {
  if (stage_ == Stage::hello) return receive_hello(message);
  return stage_ == Stage::proof ? receive_proof(message) : receive_decision(message);
}

Bytes Handshake::decision(bool is_chosen) {
  return tagged(is_chosen ? Tag::chosen : Tag::redundant);
}

Handshake::Step Handshake::receive_hello(ByteView message) {
  ByteReader reader(message);
  if (reader.read<std::array<char, magic.size()>>() != magic || reader.read<Role>() != peer_role()) {
    throw Error::invalid("it is not a Reprise node");
  }
  Step step;
  if (role_ == Role::listener) step.reply = own_hello_;
  if (const auto version = reader.read<uint32_t>();
      std::max(version, version_) - std::min(version, version_) > 1) {
    step.outcome = Outcome::refused;
    step.cause = fmt::format("it speaks protocol version {}, and this node version {}; they may be one apart",
                             version, version_);
    return step;
  }

  reader.read<Nonce>();
  peer_ = {reader.read<NodeId>(), reader.read_text(), reader.read_text()};
  if (!reader.empty() || peer_.id == NodeId{}) throw Error::invalid("its hello is malformed");
  peer_hello_.assign(message.begin(), message.end());
  stage_ = Stage::proof;
  if (role_ == Role::initiator) step.reply = proof();
  return step;
}

Handshake::Step Handshake::receive_proof(ByteView message) {
  ByteReader reader(message);
  const auto tag = reader.read<Tag>();
  if (tag != Tag::proof && tag != Tag::refusal) throw Error::invalid("its proof is malformed");
  const bool is_valid = tag == Tag::proof && CRYPTO_memcmp(reader.read<Digest>().data(),
                                                           digest(peer_role()).data(), sizeof(Digest)) == 0;
  Step step;
  if (role_ == Role::listener) step.reply = is_valid ? proof() : tagged(Tag::refusal);
  if (!is_valid) {
    step.outcome = Outcome::refused;
    step.cause = "its cluster secret differs from this node's";
    return step;
  }

  stage_ = Stage::decision;
  if (peer_.id == self_.identity.id) step.outcome = Outcome::redundant;
  if (peer_.id > self_.identity.id) step.outcome = Outcome::ours_to_decide;
  return step;
}

Handshake::Step Handshake::receive_decision(ByteView message) const {
  const auto tag = ByteReader(message).read<Tag>();
  if (tag != Tag::chosen && tag != Tag::redundant) throw Error::invalid("its decision is malformed");
  return {tag == Tag::chosen ? Outcome::chosen : Outcome::redundant};
}

Handshake::Digest Handshake::digest(Role prover) const {
  Bytes transcript;
  append(transcript, prover);
  append_bytes(transcript, role_ == Role::initiator ? own_hello_ : peer_hello_);
  append_bytes(transcript, role_ == Role::initiator ? peer_hello_ : own_hello_);

  Digest digest{};
  const unsigned char* const result = HMAC(
      EVP_sha256(), self_.secret.data(), static_cast<int>(self_.secret.size()),
      reinterpret_cast<const unsigned char*>(transcript.data()), transcript.size(), digest.data(), nullptr);
  ensure(result != nullptr, "OpenSSL has HMAC-SHA256");
  return digest;
}

Bytes Handshake::proof() const {
  Bytes message = tagged(Tag::proof);
  append(message, digest(role_));
  return message;
}

}  // namespace reprise::link

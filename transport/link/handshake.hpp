#pragma once

#include <array>
#include <optional>

#include "transport/link/packet.hpp"
#include "transport/transport.hpp"

namespace reprise::link {

/// One end of the handshake, in which two nodes authenticate each other by a shared secret and agree whether
/// to use this connection.
///
///     initiator -> hello      version, nonce, identity
///     hello     <- listener
///     initiator -> proof      HMAC of its role and both hellos
///     proof     <- listener   or a refusal, so an unauthenticated peer gets no HMAC to brute-force
///     decision                from the node with the lower id, so two that dial at once keep the same one
class Handshake {
 public:
  enum class Role : uint8_t { initiator, listener };
  enum class Outcome {
    pending,
    /// The peer is authenticated, and this end must send a `decision`.
    ours_to_decide,
    chosen,
    /// The two nodes already have a connection, or are the same node.
    redundant,
    refused,
  };

  struct Step {
    Outcome outcome = Outcome::pending;
    std::optional<Bytes> reply;
    /// The cause of a refusal.
    std::string cause;
  };

  /// `self` must outlive the handshake.
  Handshake(Role role, const TransportOptions& self);

  /// The initiator sends this first.
  const Bytes& hello() const { return own_hello_; }
  /// Throws an `Error` if the message is malformed or out of turn.
  Step receive(ByteView message);
  static Bytes decision(bool is_chosen);

  /// Unverified until `is_authenticated`.
  const NodeIdentity& peer() const { return peer_; }
  bool is_authenticated() const { return stage_ == Stage::decision; }

 private:
  enum class Stage { hello, proof, decision };
  using Digest = std::array<unsigned char, 32>;

  Step receive_hello(ByteView message);
  Step receive_proof(ByteView message);
  Step receive_decision(ByteView message) const;
  Digest digest(Role prover) const;
  Bytes proof() const;
  Role peer_role() const { return role_ == Role::initiator ? Role::listener : Role::initiator; }

  Role role_;
  const TransportOptions& self_;
  uint32_t version_;
  Stage stage_ = Stage::hello;
  Bytes own_hello_;
  Bytes peer_hello_;
  NodeIdentity peer_;
};

/// Throws an `Error` if peers would reject this identity.
void check_identity(const NodeIdentity& identity);

}  // namespace reprise::link

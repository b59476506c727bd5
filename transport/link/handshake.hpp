#pragma once

#include <array>
#include <optional>

#include "transport/link/packet.hpp"
#include "transport/transport.hpp"

namespace reprise::link {

/// Two nodes say who they are, prove that they share a secret, and agree whether to use this connection.
///
///     dialler -> hello      version, nonce, identity
///     hello   <- listener
///     dialler -> proof      HMAC of its role and both hellos
///     proof   <- listener   or a refusal: a stranger gets no HMAC to try guesses against
///     verdict               from the node with the lower id, so that two which dial at once choose alike
class Handshake {
 public:
  enum class Role : uint8_t { dialler, listener };
  enum class Outcome {
    pending,
    /// The peer is proved, and this end must call `verdict`.
    ours_to_decide,
    chosen,
    /// The two have another connection, or are one node.
    needless,
    refused,
  };

  struct Step {
    Outcome outcome = Outcome::pending;
    std::optional<Bytes> reply;
    /// The cause of a refusal.
    std::string cause;
  };

  /// `self` must outlive it.
  Handshake(Role role, const TransportOptions& self);

  /// The dialler sends this first.
  const Bytes& hello() const { return own_hello_; }
  /// Throws an `Error` if the message is malformed or out of turn.
  Step receive(ByteView message);
  static Bytes verdict(bool is_chosen);

  /// Only a claim, until `is_proved`.
  const NodeIdentity& peer() const { return peer_; }
  bool is_proved() const { return stage_ == Stage::verdict; }

 private:
  enum class Stage { hello, proof, verdict };
  using Digest = std::array<unsigned char, 32>;

  Step receive_hello(ByteView message);
  Step receive_proof(ByteView message);
  Step receive_verdict(ByteView message) const;
  Digest digest(Role prover) const;
  Bytes proof() const;
  Role peer_role() const { return role_ == Role::dialler ? Role::listener : Role::dialler; }

  Role role_;
  const TransportOptions& self_;
  uint32_t version_;
  Stage stage_ = Stage::hello;
  Bytes own_hello_;
  Bytes peer_hello_;
  NodeIdentity peer_;
};

/// Throws an `Error` if peers would not accept it.
void check_identity(const NodeIdentity& identity);

}  // namespace reprise::link

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "schema/ids.hpp"
#include "schema/util/lane_queue.hpp"
#include "transport/bulk.hpp"

namespace reprise {

/// One message on a link. Control frames arrive in order, and so do the other frames of one flow. A frame
/// with bulk data is the exception: it arrives after its data, and delays no other frame.
struct Frame {
  Lane lane = Lane::data;
  Flow flow;
  /// The runtime's envelope. The transport does not read it.
  std::array<uint64_t, 5> envelope{};
  /// A whole number of aligned 8-byte words. In a received frame it is valid only during the callback.
  std::span<const std::byte> body;
  /// Keeps the body of an outgoing frame alive.
  std::shared_ptr<const void> body_owner;
  Bulk bulk;
};

/// The identity that a node presents in the handshake.
struct NodeIdentity {
  NodeId id{};
  std::string name;
  /// The `host:port` that it listens on, and that others dial. Empty for a node that only dials.
  std::string address;
};

struct LinkInfo {
  NodeIdentity peer;
  /// The link's transport, such as `shared memory`, `tcp` or `rdma`, with the device in brackets.
  std::string medium;
  /// Whether this end can send bulk memory from a device, and receive into one. The peer's end may differ.
  bool carries_device_memory = false;
};

struct TransportOptions {
  NodeIdentity identity;
  /// Peers must prove that they know it. It is never sent.
  std::string secret;
  /// Added to the node's protocol version, to test rolling upgrades.
  uint32_t protocol_version_offset = 0;
};

/// The callbacks of a transport. They run on one thread at a time with no lock held, so they may call the
/// transport. For each peer the order is: up, frames, down, and perhaps up again.
class TransportObserver {
 public:
  virtual ~TransportObserver() = default;

  virtual void on_link_up(const LinkInfo& link) = 0;
  /// Frames that were queued or in flight may be lost. The peer sees the link go down too.
  virtual void on_link_down(NodeId peer, const std::string& reason) = 0;
  /// If this throws an `Error`, the frame was malformed, and its link is closed.
  virtual void on_frame(NodeId peer, Frame frame) = 0;
  /// The node at a dialed address refused the link: its secret or its protocol version does not match.
  virtual void on_refused(const std::string& address, const std::string& reason) = 0;
};

/// The interface to a node's links to other nodes, at most one to each. Thread-safe, and no call blocks on
/// the network.
class Transport {
 public:
  enum class SendResult { accepted, full, no_link };

  virtual ~Transport() = default;

  /// With the port filled in, if 0 was asked for.
  virtual const NodeIdentity& identity() const = 0;

  /// The observer is called only between `start` and the return of `stop`. Stopping waits briefly for
  /// accepted frames to be sent, and then closes every link.
  virtual void start(TransportObserver& observer) = 0;
  virtual void stop() = 0;

  /// Keeps a link to whichever node listens at `host:port`, and retries until `stop_dialing`. It is harmless
  /// to dial an address twice, this node's own address, or another name of a linked node.
  virtual void dial(const std::string& address) = 0;
  /// A link that is already up stays up.
  virtual void stop_dialing(const std::string& address) = 0;

  /// Only a data frame can get `full`. A frame with device memory gets `no_link` if the link cannot carry
  /// that. Throws an `Error` if the frame is over the size limit.
  virtual SendResult send(NodeId peer, Frame frame) = 0;
  virtual std::vector<LinkInfo> links() const = 0;

  /// Allocates from the registered pool, or throws an `Error`. The buffer may outlive the transport.
  virtual Bulk allocate(size_t bytes) = 0;

  /// As in `LinkInfo`, and false if there is no link.
  virtual bool carries_device_memory(NodeId peer) const = 0;
  /// Reserves `memory` for one incoming transfer. The first transfer that carries the returned id is written
  /// there, if it fits and the caller still holds `memory`. All other transfers go to the pool.
  virtual ReceiveBufferId expect_bulk(const Bulk& memory) = 0;
};

}  // namespace reprise

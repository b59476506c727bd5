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

/// What a link carries. Order holds among control frames, and among the other frames of one flow; a frame
/// with bulk memory arrives when that has, and holds up no other.
struct Frame {
  Lane lane = Lane::data;
  Flow flow;
  /// The runtime's envelope. The transport does not read it.
  std::array<uint64_t, 5> envelope{};
  /// Whole 8-byte words, so aligned. In a received frame it is valid only during the callback.
  std::span<const std::byte> body;
  /// Keeps the body of an outgoing frame alive.
  std::shared_ptr<const void> body_owner;
  Bulk bulk;
};

/// Who a node says it is.
struct NodeIdentity {
  NodeId id{};
  std::string name;
  /// The `host:port` that it listens on, and that others dial. Empty for a node that only dials.
  std::string address;
};

struct LinkInfo {
  NodeIdentity peer;
  /// What carries it, such as `shared memory`, `tcp` or `rdma`, with the device in brackets.
  std::string medium;
  /// Whether this end can send bulk memory from a device, and receive into one. The peer's end may differ.
  bool carries_device_memory = false;
};

struct TransportOptions {
  NodeIdentity identity;
  /// Peers must prove that they know it. It is never sent.
  std::string secret;
  /// To rehearse an upgrade: what the node adds to the version of its protocol.
  uint32_t version_lead = 0;
};

/// Hears from a transport, on one thread at a time and with no lock held, so it may call back. For each peer
/// the calls run: up, frames, down, and perhaps up again.
class TransportObserver {
 public:
  virtual ~TransportObserver() = default;

  virtual void on_link_up(const LinkInfo& link) = 0;
  /// Frames that were queued or under way may be lost. The peer sees the link go down too.
  virtual void on_link_down(NodeId peer, const std::string& reason) = 0;
  /// If this throws an `Error`, the frame was malformed, and its link is closed.
  virtual void on_frame(NodeId peer, Frame frame) = 0;
  /// The node at a dialled address answered and would not link: its secret or its protocol version is
  /// another.
  virtual void on_refused(const std::string& address, const std::string& reason) = 0;
};

/// A node's links to other nodes, at most one to each. Thread-safe, and no call waits for the network.
class Transport {
 public:
  enum class SendResult { accepted, full, no_link };

  virtual ~Transport() = default;

  /// With the port filled in, if 0 was asked for.
  virtual const NodeIdentity& identity() const = 0;

  /// The observer hears nothing before `start`, and nothing after `stop` has returned. Stopping gives the
  /// frames that were accepted a moment to leave, and then closes every link.
  virtual void start(TransportObserver& observer) = 0;
  virtual void stop() = 0;

  /// Keeps a link to whichever node listens at `host:port`, trying again for as long as it takes, until
  /// `hang_up`. A repeat, this node's own address, and another name for a node that is linked, are all
  /// harmless.
  virtual void dial(const std::string& address) = 0;
  /// Stops trying. A link that is up stays.
  virtual void hang_up(const std::string& address) = 0;

  /// Only a data frame finds a queue `full`. Throws an `Error` if the frame is over the size limit. To
  /// device memory, a link that does not carry it is `no_link`.
  virtual SendResult send(NodeId peer, Frame frame) = 0;
  virtual std::vector<LinkInfo> links() const = 0;

  /// Memory from the registered pool. Throws an `Error` if the pool is exhausted. It may outlive the
  /// transport.
  virtual Bulk allocate(size_t bytes) = 0;

  /// As in `LinkInfo`, and false if there is no link.
  virtual bool carries_device_memory(NodeId peer) const = 0;
  /// The first bulk memory that comes with this id lands in `memory`, if it fits and the caller still holds
  /// that. All other lands in the pool.
  virtual ReceiveBufferId expect_bulk(const Bulk& memory) = 0;
};

}  // namespace reprise

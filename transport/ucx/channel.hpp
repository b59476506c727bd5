#pragma once

#include <list>
#include <map>
#include <optional>

#include "transport/link/wire.hpp"
#include "transport/ucx/context.hpp"

namespace reprise::ucx {

/// The UCX half of one connection: a worker, an endpoint for packets, and another for bulk memory, which over
/// TCP is a stream of its own.
///
/// Peers do not share a worker, because they would share its queue in shared memory, and one that was killed
/// or frozen in the middle of a write would block that queue for all.
class Channel {
 public:
  enum class Progress {
    /// There may be more to do at once.
    busy,
    /// It is waiting for the peer, and UCX cannot signal when that is over.
    stalled,
    /// The descriptor will become readable when there is more to do.
    idle,
  };

  Channel(const Context& context, link::ConnectionId id, link::WireEvents& events);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// What the peer's channel must pass to `connect`.
  link::Bytes route() const;
  void connect(link::ByteView peer_route);
  std::string medium() const;
  bool carries_device_memory() const;
  int descriptor() const;

  /// Reports events, and throws an `Error` if the channel has failed. No other call does either.
  Progress progress();

  // As in `Wire`.
  void send(link::Bytes packet);
  void offer_bulk(link::TransferId transfer, Bulk bulk);
  void receive_bulk(link::TransferId transfer, Bulk into);

 private:
  /// Goes with every active message.
  struct Label {
    /// Chosen by the receiver, so that a former peer that finds this worker on a reused port is not heard.
    uint64_t token = 0;
    link::TransferId transfer{};
    ReceiveBufferId landing{};
  };

  /// Holds memory until UCX has done with it.
  struct Operation {
    Label label;
    link::Bytes packet;
    Bulk bulk;
    void (link::WireEvents::*report)(link::ConnectionId, link::TransferId) = nullptr;
    Channel* channel = nullptr;
    std::list<Operation>::iterator position;
  };

  ucp_ep_h make_endpoint(const ucp_address_t* address);
  void listen_for(unsigned message_id, ucp_am_recv_callback_t callback);
  std::optional<Label> read_label(const void* header, size_t bytes) const;
  ucs_status_t on_packet(link::ByteView packet, bool is_rendezvous);
  ucs_status_t on_offer(const Label& label, void* descriptor, size_t bytes, bool is_rendezvous);

  Operation& begin(Operation operation);
  ucp_request_param_t parameters_of(Operation& operation) const;
  void transmit(ucp_ep_h endpoint, unsigned message_id, uint32_t flags, Operation wanted);
  void follow(Operation& operation, ucs_status_ptr_t request);
  static void finish(void* finished, ucs_status_t status);
  void fail(ucs_status_t status);
  void report();

  const Context& context_;
  link::ConnectionId id_;
  link::WireEvents& events_;
  uint64_t token_;
  uint64_t peer_token_ = 0;
  ucs_status_t failure_ = UCS_OK;
  bool is_closing_ = false;

  std::list<Operation> under_way_;
  std::list<Operation> finished_;
  /// UCX's handle on each transfer that the peer has offered and this end has not yet taken.
  std::map<link::TransferId, void*> offers_;
  link::Bytes aligned_;

  /// Declared after all that its callbacks use.
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  ucp_ep_h packet_endpoint_ = nullptr;
  ucp_ep_h bulk_endpoint_ = nullptr;
};

}  // namespace reprise::ucx

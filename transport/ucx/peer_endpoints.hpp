#pragma once

#include <list>
#include <map>
#include <optional>

#include "transport/link/link_driver.hpp"
#include "transport/ucx/ucx_context.hpp"

namespace reprise::ucx {

/// The UCX resources of one connection: a UCX worker, an endpoint for packets, and an endpoint for bulk data,
/// which over TCP is a separate stream.
///
/// Peers do not share a UCX worker, because they would share its queue in shared memory. One that was killed
/// or frozen in the middle of a write would block that queue for all.
class PeerEndpoints {
 public:
  enum class Progress {
    /// There may be more to do at once.
    busy,
    /// It is waiting for the peer, and UCX cannot signal when that is over.
    stalled,
    /// The descriptor will become readable when there is more to do.
    idle,
  };

  PeerEndpoints(const UcxContext& context, link::ConnectionId id, link::LinkDriverEvents& events);
  PeerEndpoints(const PeerEndpoints&) = delete;
  PeerEndpoints& operator=(const PeerEndpoints&) = delete;
  ~PeerEndpoints();

  /// This end's token and UCX address, which the peer passes to `connect`.
  link::Bytes ucx_address() const;
  void connect(link::ByteView peer_address);
  std::string medium() const;
  bool carries_device_memory() const;
  int descriptor() const;

  /// Reports events, and throws an `Error` if the connection has failed. No other call does either.
  Progress progress();

  // As in `LinkDriver`.
  void send(link::Bytes packet);
  void offer_bulk(link::TransferId transfer, Bulk bulk);
  void receive_bulk(link::TransferId transfer, Bulk into);

 private:
  /// The header of every UCX active message.
  struct ActiveMessageHeader {
    /// Chosen by the receiver, so that it can ignore a former peer that finds it on a reused port.
    uint64_t token = 0;
    link::TransferId transfer{};
    ReceiveBufferId receive_buffer{};
  };

  /// A send or receive in flight. It holds the memory until UCX has finished with it.
  struct Operation {
    ActiveMessageHeader am_header;
    link::Bytes packet;
    Bulk bulk;
    void (link::LinkDriverEvents::*report)(link::ConnectionId, link::TransferId) = nullptr;
    PeerEndpoints* endpoints = nullptr;
    std::list<Operation>::iterator position;
  };

  ucp_ep_h make_endpoint(const ucp_address_t* address);
  void set_handler(unsigned message_id, ucp_am_recv_callback_t callback);
  std::optional<ActiveMessageHeader> read_header(const void* header, size_t bytes) const;
  ucs_status_t on_packet(link::ByteView packet, bool is_rendezvous);
  ucs_status_t on_offer(const ActiveMessageHeader& am_header, void* descriptor, size_t bytes,
                        bool is_rendezvous);

  Operation& begin(Operation operation);
  ucp_request_param_t parameters_of(Operation& operation) const;
  void transmit(ucp_ep_h endpoint, unsigned message_id, uint32_t flags, Operation wanted);
  void finish_if_complete(Operation& operation, ucs_status_ptr_t request);
  static void finish(void* finished, ucs_status_t status);
  void fail(ucs_status_t status);
  void report();

  const UcxContext& context_;
  link::ConnectionId id_;
  link::LinkDriverEvents& events_;
  uint64_t token_;
  uint64_t peer_token_ = 0;
  ucs_status_t failure_ = UCS_OK;
  bool is_closing_ = false;

  std::list<Operation> in_flight_;
  std::list<Operation> finished_;
  /// UCX's descriptor of each transfer that the peer has offered and this end has not yet accepted.
  std::map<link::TransferId, void*> offers_;
  link::Bytes aligned_;

  /// Declared after every member that its callbacks use, so that it is destroyed first.
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  ucp_ep_h packet_endpoint_ = nullptr;
  ucp_ep_h bulk_endpoint_ = nullptr;
};

}  // namespace reprise::ucx

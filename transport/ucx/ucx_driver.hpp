#pragma once

#include <deque>
#include <future>
#include <map>
#include <optional>

#include "transport/ucx/peer_endpoints.hpp"
#include "transport/ucx/poller.hpp"
#include "transport/ucx/tcp_socket.hpp"

namespace reprise::ucx {

/// The `LinkDriver` over UCX. A connection starts as a plain TCP socket. On `open`, the two ends exchange
/// their host identities and then their UCX addresses over it. After that the socket only detects that the
/// peer has gone.
///
/// UCX's own listener is not used: it takes a length from the first bytes that anyone sends, and reads that
/// much into a fixed buffer.
class UcxDriver final : public link::LinkDriver {
 public:
  /// Throws an `Error` if UCX cannot start as the user has set it up.
  UcxDriver(std::optional<TcpListener> listener, std::shared_ptr<Waker> waker,
            std::vector<std::shared_ptr<BulkPool>> pools);

  /// Blocks until there is an event, the waker fires or `timeout` passes, and reports the events.
  void poll(link::LinkDriverEvents& events, std::chrono::milliseconds timeout);
  void tick();
  void stop_listening() { listener_.reset(); }
  /// Closes every connection, and reports nothing.
  void shut_down();

  link::ConnectionId connect(const std::string& address) override;
  void open(link::ConnectionId id) override;
  void close(link::ConnectionId id) override;
  void send(link::ConnectionId id, link::Bytes packet) override;
  void offer_bulk(link::ConnectionId id, link::TransferId transfer, Bulk bulk) override;
  void receive_bulk(link::ConnectionId id, link::TransferId transfer, Bulk into) override;
  bool carries_device_memory(link::ConnectionId id) const override;

 private:
  enum class Stage {
    resolving,
    connecting,
    handshaking,
    awaiting_host_identity,
    awaiting_address,
    open,
    failed,
    closed
  };

  struct Connection {
    link::ConnectionId id{};
    Stage stage = Stage::resolving;
    std::future<std::vector<SocketAddress>> lookup;
    std::deque<SocketAddress> untried_addresses;
    uint32_t connecting_ticks = 0;
    std::optional<TcpSocket> socket;
    std::unique_ptr<PeerEndpoints> endpoints;
    /// Whether the endpoints need `progress` without waiting for their descriptor.
    bool is_active = false;
    uint32_t stalls = 0;
    std::string failure;
  };

  Connection& add(Stage stage);
  /// Runs `action` on the connection unless it has ended. An `Error` from `action` fails the connection.
  void with(link::ConnectionId id, const auto& action);
  std::chrono::milliseconds max_sleep() const;
  void accept_one(link::LinkDriverEvents& events);
  void try_next_address(Connection& connection, std::string failure);
  void on_socket_ready(Connection& connection, link::LinkDriverEvents& events);
  void on_message(Connection& connection, link::ByteView message, link::LinkDriverEvents& events);
  void advance(Connection& connection);
  void erase_ended(link::LinkDriverEvents& events);
  const UcxContext& context_for(const NetworkScope& scope);

  std::shared_ptr<Waker> waker_;
  Poller poller_;
  std::optional<TcpListener> listener_;
  std::vector<std::shared_ptr<BulkPool>> pools_;
  std::map<NetworkScope, UcxContext> contexts_;
  std::map<link::ConnectionId, Connection> connections_;
  uint64_t last_id_ = 0;
};

}  // namespace reprise::ucx

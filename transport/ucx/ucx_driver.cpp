#include "transport/ucx/ucx_driver.hpp"

#include <algorithm>
#include <system_error>
#include <thread>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "transport/tuning.hpp"

namespace reprise::ucx {

using link::ConnectionId;
using namespace std::chrono_literals;

namespace {

constexpr uint64_t listener_key = 1;
/// After this many stalls in a row, a connection is polled once a millisecond instead of in a busy loop.
constexpr uint32_t max_busy_stalls = 64;

uint64_t socket_key(ConnectionId id) {
  return 2 * std::to_underlying(id);
}

uint64_t endpoints_key(ConnectionId id) {
  return socket_key(id) + 1;
}

/// A DNS lookup cannot be cancelled, so it runs on a detached thread.
std::future<std::vector<SocketAddress>> look_up(const std::string& address, std::shared_ptr<Waker> waker) {
  std::packaged_task task([address] { return SocketAddress::resolve(HostPort::parse(address)); });
  auto result = task.get_future();
  try {
    std::thread([task = std::move(task), waker = std::move(waker)]() mutable {
      task();
      waker->wake();
    }).detach();
  } catch (const std::system_error& error) {
    throw Error::overloaded(error.what());
  }
  return result;
}

}  // namespace

UcxDriver::UcxDriver(std::optional<TcpListener> listener, std::shared_ptr<Waker> waker,
                     std::vector<std::shared_ptr<BulkPool>> pools)
    : waker_(std::move(waker)), poller_(waker_), listener_(std::move(listener)), pools_(std::move(pools)) {
  // This finds bad settings, and loads UCX's modules before any heartbeat is due.
  const SocketAddress own = listener_ ? listener_->address() : SocketAddress{};
  context_for(NetworkScope::from(own, /*is_same_host=*/!listener_ || own.is_loopback() || own.is_wildcard()));
  if (listener_) poller_.watch(listener_->descriptor(), listener_key);
}

void UcxDriver::with(ConnectionId id, const auto& action) {
  const auto found = connections_.find(id);
  if (found == connections_.end() || found->second.stage >= Stage::failed) return;
  Connection& connection = found->second;
  try {
    action(connection);
  } catch (const Error& error) {
    connection.stage = std::max(connection.stage, Stage::failed);
    connection.failure = error.what();
  }
}

void UcxDriver::poll(link::LinkDriverEvents& events, std::chrono::milliseconds timeout) {
  for (const uint64_t key : poller_.wait(std::min(timeout, max_sleep()))) {
    if (key == listener_key) {
      accept_one(events);
      continue;
    }
    with(ConnectionId{key / 2}, [&](Connection& connection) {
      if (key == socket_key(connection.id)) return on_socket_ready(connection, events);
      connection.is_active = true;
    });
  }
  for (auto& [id, connection] : connections_) {
    if (connection.is_active || connection.stage == Stage::resolving) {
      with(id, [&](Connection& active) { advance(active); });
    }
  }
  erase_ended(events);
}

std::chrono::milliseconds UcxDriver::max_sleep() const {
  auto timeout = std::chrono::milliseconds::max();
  for (const auto& [id, connection] : connections_) {
    if (connection.stage >= Stage::failed || (connection.is_active && connection.stalls < max_busy_stalls))
      return 0ms;
    if (connection.is_active) timeout = 1ms;
  }
  return timeout;
}

void UcxDriver::advance(Connection& connection) {
  if (connection.stage == Stage::open) {
    const PeerEndpoints::Progress progress = connection.endpoints->progress();
    connection.is_active = progress != PeerEndpoints::Progress::idle;
    connection.stalls = progress == PeerEndpoints::Progress::stalled ? connection.stalls + 1 : 0;
  } else if (connection.stage == Stage::resolving &&
             connection.lookup.wait_for(0s) == std::future_status::ready) {
    const std::vector<SocketAddress> addresses = connection.lookup.get();
    connection.untried_addresses.assign(addresses.begin(), addresses.end());
    try_next_address(connection, "it has no address");
  }
}

/// Connections are erased only here, since the protocol may close one from inside its own UCX callback.
void UcxDriver::erase_ended(link::LinkDriverEvents& events) {
  std::erase_if(connections_, [&](const auto& entry) {
    const auto& [id, connection] = entry;
    if (connection.stage == Stage::failed) events.on_closed(id, connection.failure);
    return connection.stage >= Stage::failed;
  });
}

void UcxDriver::tick() {
  if (listener_) poller_.watch(listener_->descriptor(), listener_key);
  for (auto& [id, connection] : connections_) {
    if (connection.stage == Stage::connecting && ++connection.connecting_ticks >= tuning::connect_ticks) {
      with(id, [&](Connection& slow) { try_next_address(slow, "nothing answers there"); });
    }
  }
}

void UcxDriver::shut_down() {
  stop_listening();
  connections_.clear();
}

UcxDriver::Connection& UcxDriver::add(Stage stage) {
  const ConnectionId id{++last_id_};
  return connections_.emplace(id, Connection{id, stage}).first->second;
}

void UcxDriver::accept_one(link::LinkDriverEvents& events) {
  std::optional<TcpSocket> socket = listener_->accept();
  // Out of descriptors, the listener would stay readable. The next tick watches it again.
  if (!socket) return poller_.forget(listener_->descriptor());
  const ConnectionId id = add(Stage::handshaking).id;
  with(id, [&](Connection& connection) {
    connection.socket = std::move(socket);
    poller_.watch(connection.socket->descriptor(), socket_key(id));
    events.on_accepted(id);
  });
}

ConnectionId UcxDriver::connect(const std::string& address) {
  const ConnectionId id = add(Stage::resolving).id;
  with(id, [&](Connection& connection) { connection.lookup = look_up(address, waker_); });
  return id;
}

void UcxDriver::try_next_address(Connection& connection, std::string failure) {
  connection.stage = Stage::connecting;
  connection.connecting_ticks = 0;
  while (!connection.untried_addresses.empty()) {
    const SocketAddress address = connection.untried_addresses.front();
    connection.untried_addresses.pop_front();
    try {
      connection.socket = TcpSocket::connect(address);
      return poller_.watch(connection.socket->descriptor(), socket_key(connection.id),
                           Poller::Interest::writable);
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  throw Error::unavailable(failure);
}

void UcxDriver::on_socket_ready(Connection& connection, link::LinkDriverEvents& events) {
  if (connection.stage == Stage::connecting) {
    try {
      connection.socket->check_connected();
    } catch (const Error& error) {
      return try_next_address(connection, error.what());
    }
    connection.stage = Stage::handshaking;
    poller_.watch(connection.socket->descriptor(), socket_key(connection.id));
    return events.on_connected(connection.id);
  }
  const bool is_authenticated = connection.stage > Stage::handshaking;
  if (const auto message = connection.socket->receive(is_authenticated ? limits::ucx_address_bytes
                                                                       : limits::handshake_message_bytes)) {
    on_message(connection, *message, events);
  }
}

void UcxDriver::on_message(Connection& connection, link::ByteView message, link::LinkDriverEvents& events) {
  if (connection.stage == Stage::handshaking) return events.on_packet(connection.id, message);
  if (connection.stage == Stage::open) throw Error::invalid("it sent something malformed");

  if (connection.stage == Stage::awaiting_host_identity) {
    const bool is_same_host = std::ranges::equal(message, std::as_bytes(std::span(host_identity())));
    const UcxContext& context =
        context_for(NetworkScope::from(connection.socket->local_address(), is_same_host));
    connection.endpoints = std::make_unique<PeerEndpoints>(context, connection.id, events);
    connection.socket->send(connection.endpoints->ucx_address());
    connection.stage = Stage::awaiting_address;
    return;
  }
  connection.endpoints->connect(message);
  poller_.watch(connection.endpoints->descriptor(), endpoints_key(connection.id));
  connection.stage = Stage::open;
  connection.is_active = true;
  events.on_open(connection.id, connection.endpoints->medium());
}

const UcxContext& UcxDriver::context_for(const NetworkScope& scope) {
  return contexts_.try_emplace(scope, scope, pools_).first->second;
}

void UcxDriver::open(ConnectionId id) {
  with(id, [](Connection& connection) {
    connection.stage = Stage::awaiting_host_identity;
    connection.socket->send(std::as_bytes(std::span(host_identity())));
  });
}

void UcxDriver::close(ConnectionId id) {
  if (const auto found = connections_.find(id); found != connections_.end())
    found->second.stage = Stage::closed;
}

void UcxDriver::send(ConnectionId id, link::Bytes packet) {
  with(id, [&](Connection& connection) {
    if (connection.stage != Stage::open) return connection.socket->send(packet);
    connection.is_active = true;
    connection.endpoints->send(std::move(packet));
  });
}

void UcxDriver::offer_bulk(ConnectionId id, link::TransferId transfer, Bulk bulk) {
  with(id, [&](Connection& connection) {
    connection.is_active = true;
    connection.endpoints->offer_bulk(transfer, std::move(bulk));
  });
}

void UcxDriver::receive_bulk(ConnectionId id, link::TransferId transfer, Bulk into) {
  with(id, [&](Connection& connection) {
    connection.is_active = true;
    connection.endpoints->receive_bulk(transfer, std::move(into));
  });
}

bool UcxDriver::carries_device_memory(ConnectionId id) const {
  const auto found = connections_.find(id);
  return found != connections_.end() && found->second.stage == Stage::open &&
         found->second.endpoints->carries_device_memory();
}

}  // namespace reprise::ucx

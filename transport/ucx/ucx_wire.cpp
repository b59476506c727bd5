#include "transport/ucx/ucx_wire.hpp"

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
/// A channel that has stalled so often in a row is looked at once a millisecond, rather than at once.
constexpr uint32_t eager_stalls = 64;

uint64_t socket_key(ConnectionId id) {
  return 2 * std::to_underlying(id);
}

uint64_t channel_key(ConnectionId id) {
  return socket_key(id) + 1;
}

/// Nothing can cancel a lookup, so it gets a thread that nothing waits for.
std::future<std::vector<SocketAddress>> look_up(const std::string& address,
                                                std::shared_ptr<Doorbell> doorbell) {
  std::packaged_task task([address] { return SocketAddress::resolve(HostPort::parse(address)); });
  auto result = task.get_future();
  try {
    std::thread([task = std::move(task), doorbell = std::move(doorbell)]() mutable {
      task();
      doorbell->ring();
    }).detach();
  } catch (const std::system_error& error) {
    throw Error::overloaded(error.what());
  }
  return result;
}

}  // namespace

UcxWire::UcxWire(std::optional<Listener> listener, std::shared_ptr<Doorbell> doorbell,
                 std::vector<std::shared_ptr<BulkPool>> pools)
    : doorbell_(std::move(doorbell)),
      poller_(doorbell_),
      listener_(std::move(listener)),
      pools_(std::move(pools)) {
  // This finds bad settings, and loads UCX's modules before any heartbeat is due.
  const SocketAddress own = listener_ ? listener_->address() : SocketAddress{};
  context_for(Reach::from(own, /*is_near=*/!listener_ || own.is_loopback() || own.is_wildcard()));
  if (listener_) poller_.watch(listener_->descriptor(), listener_key);
}

void UcxWire::with(ConnectionId id, const auto& action) {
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

void UcxWire::poll(link::WireEvents& events, std::chrono::milliseconds longest) {
  for (const uint64_t key : poller_.wait(std::min(longest, longest_sleep()))) {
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
  sweep(events);
}

std::chrono::milliseconds UcxWire::longest_sleep() const {
  auto longest = std::chrono::milliseconds::max();
  for (const auto& [id, connection] : connections_) {
    if (connection.stage >= Stage::failed || (connection.is_active && connection.stalls < eager_stalls))
      return 0ms;
    if (connection.is_active) longest = 1ms;
  }
  return longest;
}

void UcxWire::advance(Connection& connection) {
  if (connection.stage == Stage::open) {
    const Channel::Progress progress = connection.channel->progress();
    connection.is_active = progress != Channel::Progress::idle;
    connection.stalls = progress == Channel::Progress::stalled ? connection.stalls + 1 : 0;
  } else if (connection.stage == Stage::resolving &&
             connection.lookup.wait_for(0s) == std::future_status::ready) {
    const std::vector<SocketAddress> addresses = connection.lookup.get();
    connection.untried.assign(addresses.begin(), addresses.end());
    try_next_address(connection, "it has no address");
  }
}

/// Connections go only here, as the protocol may close one from inside its channel's callback.
void UcxWire::sweep(link::WireEvents& events) {
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    Connection& connection = entry->second;
    if (connection.stage < Stage::failed) {
      ++entry;
      continue;
    }
    if (connection.stage == Stage::failed) events.on_closed(connection.id, connection.failure);
    entry = connections_.erase(entry);
  }
}

void UcxWire::tick() {
  if (listener_) poller_.watch(listener_->descriptor(), listener_key);
  for (auto& [id, connection] : connections_) {
    if (connection.stage == Stage::connecting && ++connection.connecting_ticks >= tuning::connect_ticks) {
      with(id, [&](Connection& slow) { try_next_address(slow, "nothing answers there"); });
    }
  }
}

void UcxWire::stop_listening() {
  listener_.reset();
}

void UcxWire::shut_down() {
  stop_listening();
  connections_.clear();
}

UcxWire::Connection& UcxWire::add(Stage stage) {
  const ConnectionId id{++last_id_};
  return connections_.emplace(id, Connection{id, stage}).first->second;
}

void UcxWire::accept_one(link::WireEvents& events) {
  std::optional<Socket> socket = listener_->accept();
  // Out of descriptors, the listener would stay readable. The next tick watches it again.
  if (!socket) return poller_.forget(listener_->descriptor());
  const ConnectionId id = add(Stage::greeting).id;
  with(id, [&](Connection& connection) {
    connection.socket = std::move(socket);
    poller_.watch(connection.socket->descriptor(), socket_key(id));
    events.on_accepted(id);
  });
}

ConnectionId UcxWire::connect(const std::string& address) {
  const ConnectionId id = add(Stage::resolving).id;
  with(id, [&](Connection& connection) { connection.lookup = look_up(address, doorbell_); });
  return id;
}

void UcxWire::try_next_address(Connection& connection, std::string failure) {
  connection.stage = Stage::connecting;
  connection.connecting_ticks = 0;
  while (!connection.untried.empty()) {
    const SocketAddress address = connection.untried.front();
    connection.untried.pop_front();
    try {
      connection.socket = Socket::connect(address);
      return poller_.watch(connection.socket->descriptor(), socket_key(connection.id),
                           Poller::Interest::writable);
    } catch (const Error& error) {
      failure = error.what();
    }
  }
  throw Error::unavailable(failure);
}

void UcxWire::on_socket_ready(Connection& connection, link::WireEvents& events) {
  if (connection.stage == Stage::connecting) {
    try {
      connection.socket->check_connected();
    } catch (const Error& error) {
      return try_next_address(connection, error.what());
    }
    connection.stage = Stage::greeting;
    poller_.watch(connection.socket->descriptor(), socket_key(connection.id));
    return events.on_connected(connection.id);
  }
  const bool is_trusted = connection.stage > Stage::greeting;
  if (const auto message = connection.socket->receive(is_trusted ? limits::ucx_address_bytes
                                                                 : limits::handshake_message_bytes)) {
    on_message(connection, *message, events);
  }
}

void UcxWire::on_message(Connection& connection, link::ByteView message, link::WireEvents& events) {
  if (connection.stage == Stage::greeting) return events.on_packet(connection.id, message);
  if (connection.stage == Stage::open) throw Error::invalid("it sent something malformed");

  if (connection.stage == Stage::awaiting_place) {
    const bool is_near = std::ranges::equal(message, std::as_bytes(std::span(own_place())));
    const Context& context = context_for(Reach::from(connection.socket->local_address(), is_near));
    connection.channel = std::make_unique<Channel>(context, connection.id, events);
    connection.socket->send(connection.channel->route());
    connection.stage = Stage::awaiting_route;
    return;
  }
  connection.channel->connect(message);
  poller_.watch(connection.channel->descriptor(), channel_key(connection.id));
  connection.stage = Stage::open;
  connection.is_active = true;
  events.on_open(connection.id, connection.channel->medium());
}

const Context& UcxWire::context_for(const Reach& reach) {
  return contexts_.try_emplace(reach, reach, pools_).first->second;
}

void UcxWire::open(ConnectionId id) {
  with(id, [](Connection& connection) {
    connection.stage = Stage::awaiting_place;
    connection.socket->send(std::as_bytes(std::span(own_place())));
  });
}

void UcxWire::close(ConnectionId id) {
  if (const auto found = connections_.find(id); found != connections_.end())
    found->second.stage = Stage::closed;
}

void UcxWire::send(ConnectionId id, link::Bytes packet) {
  with(id, [&](Connection& connection) {
    if (connection.stage != Stage::open) return connection.socket->send(packet);
    connection.is_active = true;
    connection.channel->send(std::move(packet));
  });
}

void UcxWire::offer_bulk(ConnectionId id, link::TransferId transfer, Bulk bulk) {
  with(id, [&](Connection& connection) {
    connection.is_active = true;
    connection.channel->offer_bulk(transfer, std::move(bulk));
  });
}

void UcxWire::receive_bulk(ConnectionId id, link::TransferId transfer, Bulk into) {
  with(id, [&](Connection& connection) {
    connection.is_active = true;
    connection.channel->receive_bulk(transfer, std::move(into));
  });
}

bool UcxWire::carries_device_memory(ConnectionId id) const {
  const auto found = connections_.find(id);
  return found != connections_.end() && found->second.stage == Stage::open &&
         found->second.channel->carries_device_memory();
}

}  // namespace reprise::ucx

#include "transport/memory/memory_driver.hpp"

#include <algorithm>
#include <utility>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "transport/tuning.hpp"

namespace reprise::memory {

using link::ConnectionId;
using link::TransferId;

namespace {

ConnectionId other_end(ConnectionId id) {
  return ConnectionId{std::to_underlying(id) ^ 1};
}

}  // namespace

std::shared_ptr<MemoryDriver> MemoryDriver::make(Fabric& fabric, TransportOptions options,
                                                 MemoryNetwork::DeviceCopy device_copy) {
  auto node = std::make_shared<MemoryDriver>();
  node->fabric_ = &fabric;
  node->device_copy_ = std::move(device_copy);
  node->commands_ = std::make_shared<link::CommandQueue>(std::move(options), [weak = std::weak_ptr(node)] {
    if (const std::shared_ptr<MemoryDriver> alive = weak.lock()) alive->wake();
  });
  return node;
}

void MemoryDriver::start(TransportObserver& observer) {
  ensure(!connection_manager_, "a transport starts once");
  connection_manager_.emplace(*commands_, *this, observer);
  run_after(Duration::zero(), &MemoryDriver::run_backlog);
  run_after(limits::link_tick, &MemoryDriver::tick);
}

void MemoryDriver::stop() {
  if (!connection_manager_ || is_frozen_) return crash();
  if (!std::exchange(is_listening_, false)) return;
  commands_->close();
  connection_manager_->stop();
  wake();
}

void MemoryDriver::set_frozen(bool is_frozen) {
  is_frozen_ = is_frozen;
  if (!is_frozen) run_after(Duration::zero(), &MemoryDriver::run_backlog);
}

void MemoryDriver::crash() {
  is_dead_ = true;
  is_listening_ = false;
  commands_->close();
  if (connection_manager_) connection_manager_->stop();
  backlog_.clear();
  // A dead node cannot retransmit, so a reset that meets a partition is lost.
  std::erase_if(ends_,
                [&](const auto& end) { return fabric_->is_partitioned(name(), end.second.peer_name); });
  while (!ends_.empty()) close(ends_.begin()->first);
}

void MemoryDriver::run(Task task) {
  if (is_dead_) return;
  backlog_.push_back(std::move(task));
  run_backlog();
}

void MemoryDriver::run_backlog() {
  while (connection_manager_ && !is_frozen_ && !backlog_.empty()) {
    const Task task = std::move(backlog_.front());
    backlog_.pop_front();
    task(*this);
    if (!is_dead_ && !is_frozen_) connection_manager_->flush();
  }
}

void MemoryDriver::run_after(Duration delay, Task task) {
  fabric_->after(delay, [weak = weak_from_this(), task = std::move(task)] {
    if (const std::shared_ptr<MemoryDriver> node = weak.lock()) node->run(task);
  });
}

void MemoryDriver::wake() {
  if (is_dead_ || std::exchange(is_waking_, true)) return;
  run_after(Duration::zero(), [](MemoryDriver& node) { node.is_waking_ = false; });
}

void MemoryDriver::tick() {
  connection_manager_->tick();
  if (!connection_manager_->has_stopped()) run_after(fabric_->tick, &MemoryDriver::tick);
}

MemoryDriver::Task MemoryDriver::at_end(ConnectionId id, Event event) {
  return [id, event = std::move(event)](MemoryDriver& node) {
    if (const auto end = node.ends_.find(id); end != node.ends_.end()) event(node, id, end->second);
  };
}

void MemoryDriver::send_to_peer(ConnectionId id, Event event, size_t bytes, Fabric::Traffic traffic) {
  const auto end = ends_.find(id);
  if (end == ends_.end()) return;
  fabric_->transmit(name(), end->second.peer_name, traffic, bytes,
                    [peer = end->second.peer, task = at_end(other_end(id), std::move(event))]() mutable {
                      if (const std::shared_ptr<MemoryDriver> node = peer.lock()) node->run(std::move(task));
                    });
}

ConnectionId MemoryDriver::connect(const std::string& address) {
  const ConnectionId id = fabric_->new_connection();
  const std::shared_ptr<MemoryDriver> peer = fabric_->listener_at(address);
  ends_[id] = {peer, peer ? peer->name() : ""};
  const auto time_out = [](MemoryDriver& node, ConnectionId local_id, ConnectionEnd& end) {
    if (!end.is_connected) node.fail_connection(local_id, "nothing answers there");
  };
  run_after(peer ? tuning::connect_ticks * limits::link_tick : Duration::zero(), at_end(id, time_out));
  if (!peer) return id;

  fabric_->transmit(name(), peer->name(), Fabric::Traffic::packets, 0,
                    [weak = std::weak_ptr(peer), id, back = ConnectionEnd{weak_from_this(), name(), true}] {
                      const std::shared_ptr<MemoryDriver> listener = weak.lock();
                      if (listener)
                        listener->run([id, back](MemoryDriver& node) { node.accept(other_end(id), back); });
                    });
  return id;
}

void MemoryDriver::accept(ConnectionId id, ConnectionEnd end) {
  ends_[id] = std::move(end);
  send_to_peer(id, [](MemoryDriver& node, ConnectionId local_id, ConnectionEnd& initiator) {
    initiator.is_connected = true;
    node.connection_manager_->on_connected(local_id);
  });
  connection_manager_->on_accepted(id);
}

void MemoryDriver::open(ConnectionId id) {
  send_to_peer(id, &MemoryDriver::count_open);
  run_after(Duration::zero(), at_end(id, &MemoryDriver::count_open));
}

void MemoryDriver::count_open(ConnectionId id, ConnectionEnd& end) {
  if (++end.open_count == 2) connection_manager_->on_open(id, "memory");
}

void MemoryDriver::close(ConnectionId id) {
  send_to_peer(id, [](MemoryDriver& node, ConnectionId local_id, ConnectionEnd&) {
    node.fail_connection(local_id, "the connection was closed");
  });
  ends_.erase(id);
}

void MemoryDriver::fail_connection(ConnectionId id, const std::string& reason) {
  close(id);
  connection_manager_->on_closed(id, reason);
}

void MemoryDriver::send(ConnectionId id, link::Bytes packet) {
  const auto end = ends_.find(id);
  if (end == ends_.end()) return;
  // Every packet begins with a byte that its receiver checks.
  if (fabric_->take_corruption(name(), end->second.peer_name)) packet.front() = ~packet.front();
  const size_t bytes = packet.size();
  auto arrive = [packet = std::move(packet)](MemoryDriver& node, ConnectionId local_id, ConnectionEnd&) {
    node.connection_manager_->on_packet(local_id, packet);
  };
  send_to_peer(id, std::move(arrive), bytes);
}

void MemoryDriver::offer_bulk(ConnectionId id, TransferId transfer, Bulk bulk) {
  const auto end = ends_.find(id);
  if (end == ends_.end()) return;
  send_to_peer(id, [transfer, bytes = bulk.size(), receive_buffer = bulk.receive_buffer()](
                       MemoryDriver& node, ConnectionId local_id, ConnectionEnd&) {
    node.connection_manager_->on_bulk_offered(local_id, transfer, bytes, receive_buffer);
  });
  end->second.offered[transfer] = std::move(bulk);
}

void MemoryDriver::receive_bulk(ConnectionId id, TransferId transfer, Bulk into) {
  const auto confirm = [transfer](MemoryDriver& sender, ConnectionId local_id, ConnectionEnd& end) {
    end.offered.erase(transfer);
    sender.connection_manager_->on_bulk_sent(local_id, transfer);
  };
  const auto complete = [transfer, confirm](MemoryDriver& receiver, ConnectionId local_id, ConnectionEnd&) {
    receiver.send_to_peer(local_id, confirm);
    receiver.connection_manager_->on_bulk_received(local_id, transfer);
  };
  send_to_peer(id, [transfer, into = std::move(into), complete, device_copy = device_copy_](
                       MemoryDriver& sender, ConnectionId local_id, ConnectionEnd& end) {
    const Bulk& from = end.offered.at(transfer);
    if (from.is_on_device() || into.is_on_device()) {
      ensure(device_copy != nullptr, "device memory goes only to a node that has asked for it");
      device_copy(into.addresses(), from.addresses());
    } else {
      std::ranges::copy(from.bytes(), into.bytes().begin());
    }
    sender.send_to_peer(local_id, complete, into.size(), Fabric::Traffic::bulk);
  });
}

}  // namespace reprise::memory

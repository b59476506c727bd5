#include "transport/memory/node.hpp"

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

std::shared_ptr<Node> Node::make(Fabric& fabric, TransportOptions options,
                                 MemoryNetwork::DeviceCopy device_copy) {
  auto node = std::make_shared<Node>();
  node->fabric_ = &fabric;
  node->device_copy_ = std::move(device_copy);
  node->desk_ = std::make_shared<link::CommandQueue>(std::move(options), [weak = std::weak_ptr(node)] {
    if (const std::shared_ptr<Node> alive = weak.lock()) alive->wake();
  });
  return node;
}

void Node::start(TransportObserver& observer) {
  ensure(!switchboard_, "a transport starts once");
  switchboard_.emplace(*desk_, *this, observer);
  run_after(Duration::zero(), &Node::run_backlog);
  run_after(limits::link_tick, &Node::tick);
}

void Node::stop() {
  if (!switchboard_ || is_frozen_) return crash();
  if (!std::exchange(is_listening_, false)) return;
  desk_->close();
  switchboard_->stop();
  wake();
}

void Node::set_frozen(bool is_frozen) {
  is_frozen_ = is_frozen;
  if (!is_frozen) run_after(Duration::zero(), &Node::run_backlog);
}

void Node::crash() {
  is_dead_ = true;
  is_listening_ = false;
  desk_->close();
  if (switchboard_) switchboard_->stop();
  backlog_.clear();
  // Nobody is left to send a reset again, so one that meets a partition is lost.
  std::erase_if(ends_, [&](const auto& end) { return fabric_->is_cut(name(), end.second.peer_name); });
  while (!ends_.empty()) close(ends_.begin()->first);
}

void Node::run(Task task) {
  if (is_dead_) return;
  backlog_.push_back(std::move(task));
  run_backlog();
}

void Node::run_backlog() {
  while (switchboard_ && !is_frozen_ && !backlog_.empty()) {
    const Task task = std::move(backlog_.front());
    backlog_.pop_front();
    task(*this);
    if (!is_dead_ && !is_frozen_) switchboard_->flush();
  }
}

void Node::run_after(Duration delay, Task task) {
  fabric_->after(delay, [weak = weak_from_this(), task = std::move(task)] {
    if (const std::shared_ptr<Node> node = weak.lock()) node->run(task);
  });
}

void Node::wake() {
  if (is_dead_ || std::exchange(is_waking_, true)) return;
  run_after(Duration::zero(), [](Node& node) { node.is_waking_ = false; });
}

void Node::tick() {
  switchboard_->tick();
  if (!switchboard_->has_stopped()) run_after(fabric_->tick(), &Node::tick);
}

Node::Task Node::at_end(ConnectionId id, Event event) {
  return [id, event = std::move(event)](Node& node) {
    if (const auto end = node.ends_.find(id); end != node.ends_.end()) event(node, id, end->second);
  };
}

void Node::tell_peer(ConnectionId id, Event event, size_t bytes, Fabric::Channel channel) {
  const auto end = ends_.find(id);
  if (end == ends_.end()) return;
  fabric_->carry(name(), end->second.peer_name, channel, bytes,
                 [peer = end->second.peer, task = at_end(other_end(id), std::move(event))]() mutable {
                   if (const std::shared_ptr<Node> node = peer.lock()) node->run(std::move(task));
                 });
}

ConnectionId Node::connect(const std::string& address) {
  const ConnectionId id = fabric_->new_connection();
  const std::shared_ptr<Node> peer = fabric_->listener_at(address);
  ends_[id] = {peer, peer ? peer->name() : ""};
  const auto give_up = [](Node& node, ConnectionId own, End& end) {
    if (!end.is_connected) node.lose(own, "nothing answers there");
  };
  run_after(peer ? tuning::connect_ticks * limits::link_tick : Duration::zero(), at_end(id, give_up));
  if (!peer) return id;

  fabric_->carry(name(), peer->name(), Fabric::Channel::packets, 0,
                 [weak = std::weak_ptr(peer), id, back = End{weak_from_this(), name(), true}] {
                   const std::shared_ptr<Node> listener = weak.lock();
                   if (listener) listener->run([id, back](Node& node) { node.accept(other_end(id), back); });
                 });
  return id;
}

void Node::accept(ConnectionId id, End end) {
  ends_[id] = std::move(end);
  tell_peer(id, [](Node& node, ConnectionId own, End& dialling) {
    dialling.is_connected = true;
    node.switchboard_->on_connected(own);
  });
  switchboard_->on_accepted(id);
}

void Node::open(ConnectionId id) {
  tell_peer(id, &Node::count_opening);
  run_after(Duration::zero(), at_end(id, &Node::count_opening));
}

void Node::count_opening(ConnectionId id, End& end) {
  if (++end.openings == 2) switchboard_->on_open(id, "memory");
}

void Node::close(ConnectionId id) {
  tell_peer(id, [](Node& node, ConnectionId own, End&) { node.lose(own, "the connection was closed"); });
  ends_.erase(id);
}

void Node::lose(ConnectionId id, const std::string& reason) {
  close(id);
  switchboard_->on_closed(id, reason);
}

void Node::send(ConnectionId id, link::Bytes packet) {
  const auto end = ends_.find(id);
  if (end == ends_.end()) return;
  // Every packet begins with a byte that its receiver checks.
  if (fabric_->take_corruption(name(), end->second.peer_name)) packet.front() = ~packet.front();
  const size_t bytes = packet.size();
  auto arrive = [packet = std::move(packet)](Node& node, ConnectionId own, End&) {
    node.switchboard_->on_packet(own, packet);
  };
  tell_peer(id, std::move(arrive), bytes);
}

void Node::offer_bulk(ConnectionId id, TransferId transfer, Bulk bulk) {
  const auto end = ends_.find(id);
  if (end == ends_.end()) return;
  tell_peer(id,
            [transfer, bytes = bulk.size(), landing = bulk.landing()](Node& node, ConnectionId own, End&) {
              node.switchboard_->on_bulk_offered(own, transfer, bytes, landing);
            });
  end->second.offered[transfer] = std::move(bulk);
}

void Node::receive_bulk(ConnectionId id, TransferId transfer, Bulk into) {
  const auto confirm = [transfer](Node& sender, ConnectionId own, End& end) {
    end.offered.erase(transfer);
    sender.switchboard_->on_bulk_sent(own, transfer);
  };
  const auto land = [transfer, confirm](Node& receiver, ConnectionId own, End&) {
    receiver.tell_peer(own, confirm);
    receiver.switchboard_->on_bulk_received(own, transfer);
  };
  tell_peer(id, [transfer, into = std::move(into), land, device_copy = device_copy_](
                    Node& sender, ConnectionId own, End& end) {
    const Bulk& from = end.offered.at(transfer);
    if (from.is_on_device() || into.is_on_device()) {
      ensure(device_copy != nullptr, "device memory goes only to a node that has asked for it");
      device_copy(into.addresses(), from.addresses());
    } else {
      std::ranges::copy(from.bytes(), into.bytes().begin());
    }
    sender.tell_peer(own, land, into.size(), Fabric::Channel::bulk);
  });
}

}  // namespace reprise::memory

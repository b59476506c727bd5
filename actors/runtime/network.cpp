#include "actors/runtime/network.hpp"

#include <kj/exception.h>

#include <ranges>
#include <utility>

#include "actors/runtime/runtime.hpp"
#include "schema/log.hpp"

namespace reprise {
namespace {

Address runtime_of(NodeId node) {
  return {node, 0};
}

/// Commands and client programs link and unlink often, and would drown out the log lines about real nodes.
log::Level level_for(const NodeIdentity& peer, log::Level level) {
  return peer.address.empty() ? log::Level::debug : level;
}

}  // namespace

void Network::send(const Address& receiver, const Message& message) {
  Frame frame{
      .lane = message.lane,
      .flow = message.flow,
      .envelope = {receiver.actor, message.sender.actor, message.type(), message.request, message.reply_to},
      .body = message.bytes(),
      .body_owner = message.bytes_owner(),
      .bulk = message.bulk};
  try {
    // With no link, a request is failed by its sender's monitor.
    if (transport_.send(receiver.node, std::move(frame)) == Transport::SendResult::full) {
      runtime_.refuse(message, Error::overloaded("the link's queue is full; try again shortly"));
    }
  } catch (const Error& too_large) {
    if (message.request == 0) throw;
    runtime_.refuse(message, too_large);
  }
}

void Network::on_frame(NodeId node, Frame frame) {
  const auto [receiver, sender, type, request, reply_to] = frame.envelope;
  Message message = Message::parse(type, frame.body);
  message.lane = frame.lane;
  message.flow = frame.flow;
  message.sender = {node, sender};
  message.request = request;
  message.reply_to = reply_to;
  message.bulk = std::move(frame.bulk);
  if (receiver != 0) return runtime_.send({runtime_.node(), receiver}, std::move(message));
  try {
    on_runtime_message(message);
  } catch (const kj::Exception&) {
    throw Error::invalid("a message does not match its schema");
  }
}

void Network::on_runtime_message(const Message& message) {
  const Address& sender = message.sender;
  if (message.is<wire::Down>()) {
    on_peer_down(sender);
  } else if (message.is<wire::Joined>()) {
    runtime_.register_member(parse_joined(message));
    monitor(sender, runtime_of(runtime_.node()));
  } else if (message.is<wire::Monitor>()) {
    const auto monitoring = message.as<wire::Monitor>();
    const Address target{runtime_.node(), monitoring.getActor()};
    const Address watcher = runtime_of(sender.node);
    monitoring.getWanted() ? runtime_.monitor(target, watcher) : runtime_.demonitor(target, watcher);
  }
}

bool Network::monitor(const Address& target, const Address& watcher) {
  const std::scoped_lock lock(mutex_);
  const auto peer = peers_.find(target.node);
  if (peer == peers_.end()) return false;
  const auto [watchers, is_first] = peer->second.watchers.try_emplace(target);
  watchers->second.insert(watcher);
  if (is_first) request_monitoring(target, true);
  return true;
}

void Network::demonitor(const Address& target, const Address& watcher) {
  const std::scoped_lock lock(mutex_);
  const auto peer = peers_.find(target.node);
  if (peer == peers_.end()) return;
  const auto watchers = peer->second.watchers.find(target);
  if (watchers == peer->second.watchers.end()) return;
  watchers->second.erase(watcher);
  if (!watchers->second.empty()) return;
  peer->second.watchers.erase(watchers);
  request_monitoring(target, false);
}

void Network::request_monitoring(const Address& target, bool wanted) {
  send(runtime_of(target.node), Message::of<wire::Monitor>([&](auto out) {
         out.setActor(target.actor);
         out.setWanted(wanted);
       }));
}

void Network::on_peer_down(const Address& target) {
  // First, so that no watcher who hears of the end can still find the actor.
  runtime_.unregister_member(target);
  std::unique_lock lock(mutex_);
  const auto watchers = peers_.at(target.node).watchers.extract(target);
  lock.unlock();
  if (!watchers) return;
  for (const Address& watcher : watchers.mapped()) runtime_.notify_down(target, watcher);
}

void Network::announce(const Member& member) {
  const std::scoped_lock lock(mutex_);
  for (const NodeId node : peers_ | std::views::keys) send(runtime_of(node), joined_message(member));
}

void Network::on_link_up(const LinkInfo& link) {
  const NodeIdentity& peer = link.peer;
  log::at(level_for(peer, log::Level::info), "linked to {} at {} over {}{}", in_quotes(peer.name),
          in_quotes(peer.address), link.medium, link.carries_device_memory ? ", with device memory" : "");
  {
    const std::scoped_lock lock(mutex_);
    peers_[peer.id] = {peer};
  }
  for (const Member& member : runtime_.members({})) {
    if (member.address.node == runtime_.node()) send(runtime_of(peer.id), joined_message(member));
  }
}

void Network::on_link_down(NodeId node, const std::string& reason) {
  runtime_.forget_node(node);
  std::unique_lock lock(mutex_);
  const Peer peer = std::move(peers_.extract(node).mapped());
  lock.unlock();
  log::at(level_for(peer.identity, log::Level::warn), "lost {}: {}", in_quotes(peer.identity.name), reason);
  for (const auto& [target, watchers] : peer.watchers) {
    for (const Address& watcher : watchers) runtime_.notify_down(target, watcher);
  }
}

void Network::on_refused(const std::string& address, const std::string& reason) {
  log::error("cannot link to {}: {}", in_quotes(address), reason);
}

}  // namespace reprise

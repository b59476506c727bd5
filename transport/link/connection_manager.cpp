#include "transport/link/connection_manager.hpp"

#include <fmt/format.h>

#include <utility>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/time.hpp"
#include "transport/tuning.hpp"

namespace reprise::link {

ConnectionManager::ConnectionManager(CommandQueue& desk, Wire& wire, TransportObserver& observer)
    : desk_(desk), wire_(wire), observer_(&observer) {}

void ConnectionManager::with(ConnectionId id, const auto& action) {
  const auto found = connections_.find(id);
  if (found == connections_.end()) return;
  try {
    action(found->second);
  } catch (const Error& error) {
    end(id, fmt::format("it sent something malformed: {}", error.what()));
  }
}

void ConnectionManager::end_if(const auto& is_doomed, const std::string& reason) {
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    const Connection& connection = (entry++)->second;
    if (is_doomed(connection)) end(connection.id, reason);
  }
}

void ConnectionManager::tick() {
  dialler_.tick();
  may_dial_ = true;
  for (auto& [id, connection] : connections_) {
    ++connection.quiet_ticks;
    if (connection.link) connection.link->send_heartbeat();
  }

  const auto is_slow = [](const Connection& connection) {
    return connection.stage == Stage::greeting && connection.quiet_ticks > limits::handshake_ticks;
  };
  const auto is_silent = [](const Connection& connection) {
    return connection.stage >= Stage::opening && connection.quiet_ticks > limits::link_silence_ticks;
  };
  static const std::string silence =
      fmt::format("it was silent for {} s", Seconds(limits::link_silence_ticks * limits::link_tick).count());
  end_if(is_slow, "it did not finish the handshake");
  end_if(is_silent, silence);
  if (is_stopping() && ++stopping_ticks_ > tuning::link_drain_ticks) {
    end_if([](const Connection&) { return true; }, "this node stopped");
  }
}

void ConnectionManager::flush() {
  end_if([](const Connection& connection) { return connection.link && connection.link->has_ended(); },
         "it stopped");
  if (is_stopping()) {
    end_if([](const Connection& connection) { return connection.stage != Stage::up; }, "this node stopped");
  } else {
    start_tries();
  }

  for (auto& [id, connection] : connections_) {
    if (connection.stage != Stage::up) continue;
    connection.link->flush();
    if (is_stopping()) connection.link->say_goodbye();
  }
}

void ConnectionManager::start_tries() {
  if (const auto addresses = desk_.changed_addresses()) {
    dialler_.set_addresses(*addresses);
    end_if(
        [&](const Connection& connection) {
          return connection.stage == Stage::connecting && !addresses->contains(connection.dialled);
        },
        "this node hung up");
    may_dial_ = true;
  }
  if (!std::exchange(may_dial_, false)) return;

  const auto is_reached = [&](NodeId node) {
    return node == desk_.options().identity.id || chosen_.contains(node);
  };
  for (const std::string& address : dialler_.start_tries(is_reached)) {
    const ConnectionId id = wire_.connect(address);
    connections_.emplace(
        id, Connection{id, Stage::connecting, {Handshake::Role::dialler, desk_.options()}, address});
  }
}

void ConnectionManager::on_accepted(ConnectionId id) {
  connections_.emplace(id, Connection{id, Stage::greeting, {Handshake::Role::listener, desk_.options()}});

  // The oldest makes way, as a real peer needs only a moment.
  const auto is_stranger = [](const auto& entry) {
    return entry.second.stage == Stage::greeting && entry.second.dialled.empty();
  };
  if (std::cmp_greater(std::ranges::count_if(connections_, is_stranger), limits::pending_handshakes)) {
    end(std::ranges::find_if(connections_, is_stranger)->first, "too many handshakes are pending");
  }
}

void ConnectionManager::on_connected(ConnectionId id) {
  with(id, [&](Connection& connection) {
    connection.stage = Stage::greeting;
    connection.quiet_ticks = 0;
    wire_.send(id, connection.handshake.hello());
  });
}

void ConnectionManager::on_open(ConnectionId id, const std::string& medium) {
  with(id, [&](Connection& connection) {
    connection.medium = medium;
    connection.link.emplace(wire_, id, *desk_.landing_pool(),
                            [this, peer = connection.peer().id](Frame frame) {
                              if (observer_ != nullptr) observer_->on_frame(peer, std::move(frame));
                            });
    connection.link->send_heartbeat();
  });
}

void ConnectionManager::on_closed(ConnectionId id, const std::string& reason) {
  end(id, reason);
}

void ConnectionManager::on_packet(ConnectionId id, ByteView packet) {
  with(id, [&](Connection& connection) {
    if (connection.stage == Stage::greeting) return greet(connection, packet);
    if (!connection.link) throw Error::invalid("a packet came before the link was open");
    if (connection.stage == Stage::opening) bring_up(connection);
    connection.quiet_ticks = 0;
    connection.link->on_packet(packet);
  });
}

void ConnectionManager::on_bulk_offered(ConnectionId id, TransferId transfer, size_t bytes,
                                        ReceiveBufferId landing) {
  with(id, [&](Connection& connection) {
    connection.link->on_bulk_offered(transfer, bytes, desk_.landings().take(landing, bytes));
  });
}

void ConnectionManager::on_bulk_received(ConnectionId id, TransferId transfer) {
  with(id, [&](Connection& connection) { connection.link->on_bulk_received(transfer); });
}

void ConnectionManager::on_bulk_sent(ConnectionId id, TransferId transfer) {
  with(id, [&](Connection& connection) { connection.link->on_bulk_sent(transfer); });
}

void ConnectionManager::greet(Connection& connection, ByteView message) {
  using enum Handshake::Outcome;
  Handshake::Step step = connection.handshake.receive(message);
  if (step.reply) wire_.send(connection.id, std::move(*step.reply));
  if (connection.handshake.is_proved()) dialler_.on_found(connection.dialled, connection.peer().id);

  if (step.outcome == ours_to_decide) {
    step.outcome = chosen_.contains(connection.peer().id) ? needless : chosen;
    wire_.send(connection.id, Handshake::verdict(step.outcome == chosen));
  }
  if (step.outcome == chosen) choose(connection);
  if (step.outcome == needless) end(connection.id, "the two are linked already");
  if (step.outcome == refused) refuse(connection, step.cause);
}

void ConnectionManager::refuse(const Connection& connection, const std::string& cause) {
  if (connection.dialled.empty()) {
    const std::string& name = connection.peer().name;
    warn_once(fmt::format("refused a link from {}: {}", name.empty() ? "a node" : in_quotes(name), cause));
  } else if (dialler_.on_refused(connection.dialled, cause) && observer_ != nullptr) {
    observer_->on_refused(connection.dialled, cause);
  }
  end(connection.id, cause);
}

void ConnectionManager::choose(Connection& connection) {
  const NodeIdentity& peer = connection.peer();
  // A peer that decides chooses anew only when its end of the old link has gone.
  if (const auto old = chosen_.find(peer.id); old != chosen_.end()) end(old->second, "it made a new link");
  // The name must match too, as nodes on two machines may both listen on a wildcard and the same port.
  const auto is_former_self = [&](const Connection& other) {
    return other.stage >= Stage::opening && other.peer().address == peer.address &&
           other.peer().name == peer.name;
  };
  if (!peer.address.empty()) end_if(is_former_self, "it restarted");

  chosen_[peer.id] = connection.id;
  connection.stage = Stage::opening;
  connection.quiet_ticks = 0;
  wire_.open(connection.id);
}

void ConnectionManager::bring_up(Connection& connection) {
  connection.stage = Stage::up;
  const LinkInfo info{connection.peer(), connection.medium, wire_.carries_device_memory(connection.id)};
  desk_.add_link(info, connection.link->outbox());
  if (observer_ != nullptr) observer_->on_link_up(info);
}

void ConnectionManager::warn_once(const std::string& warning) {
  if (is_stopping() || warnings_.contains(warning)) return;
  warnings_.insert(warning);
  log::warn("{}", warning);
}

void ConnectionManager::end(ConnectionId id, const std::string& reason) {
  const auto entry = connections_.extract(id);
  if (!entry) return;
  const Connection& connection = entry.mapped();
  wire_.close(id);
  if (dialler_.on_try_ended(connection.dialled) && !is_stopping()) {
    log::warn("still trying to reach {}: {}", connection.dialled, reason);
  }
  may_dial_ = true;
  if (connection.stage < Stage::opening) return;

  const NodeIdentity& peer = connection.peer();
  chosen_.erase(peer.id);
  if (connection.stage == Stage::opening) {
    warn_once(fmt::format("could not open a link to {}: {}", in_quotes(peer.name), reason));
    return;
  }
  desk_.remove_link(peer.id);
  if (observer_ != nullptr) observer_->on_link_down(peer.id, reason);
}

}  // namespace reprise::link

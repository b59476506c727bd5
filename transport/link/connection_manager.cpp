#include "transport/link/connection_manager.hpp"

#include <fmt/format.h>

#include <utility>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"
#include "schema/time.hpp"
#include "transport/tuning.hpp"

namespace reprise::link {

ConnectionManager::ConnectionManager(CommandQueue& commands, LinkDriver& driver, TransportObserver& observer)
    : commands_(commands), driver_(driver), observer_(&observer) {}

void ConnectionManager::with(ConnectionId id, const auto& action) {
  const auto found = connections_.find(id);
  if (found == connections_.end()) return;
  try {
    action(found->second);
  } catch (const Error& error) {
    end(id, fmt::format("it sent something malformed: {}", error.what()));
  }
}

void ConnectionManager::end_if(const auto& should_end, const std::string& reason) {
  for (auto entry = connections_.begin(); entry != connections_.end();) {
    const Connection& connection = (entry++)->second;
    if (should_end(connection)) end(connection.id, reason);
  }
}

void ConnectionManager::tick() {
  redial_schedule_.tick();
  may_dial_ = true;
  for (auto& [id, connection] : connections_) {
    ++connection.idle_ticks;
    if (connection.link) connection.link->send_heartbeat();
  }

  const auto is_slow = [](const Connection& connection) {
    return connection.stage == Stage::handshaking && connection.idle_ticks > limits::handshake_ticks;
  };
  const auto is_silent = [](const Connection& connection) {
    return connection.stage >= Stage::opening && connection.idle_ticks > limits::link_silence_ticks;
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
    start_attempts();
  }

  for (auto& [id, connection] : connections_) {
    if (connection.stage != Stage::up) continue;
    connection.link->flush();
    if (is_stopping()) connection.link->announce_shutdown();
  }
}

void ConnectionManager::start_attempts() {
  if (const auto addresses = commands_.changed_addresses()) {
    redial_schedule_.set_addresses(*addresses);
    end_if(
        [&](const Connection& connection) {
          return connection.stage == Stage::connecting && !addresses->contains(connection.dialed_address);
        },
        "this node stopped dialing it");
    may_dial_ = true;
  }
  if (!std::exchange(may_dial_, false)) return;

  const auto is_reached = [&](NodeId node) {
    return node == commands_.options().identity.id || chosen_.contains(node);
  };
  for (const std::string& address : redial_schedule_.start_attempts(is_reached)) {
    const ConnectionId id = driver_.connect(address);
    connections_.emplace(
        id, Connection{id, Stage::connecting, {Handshake::Role::initiator, commands_.options()}, address});
  }
}

void ConnectionManager::on_accepted(ConnectionId id) {
  connections_.emplace(id,
                       Connection{id, Stage::handshaking, {Handshake::Role::listener, commands_.options()}});

  // Drop the oldest pending handshake, since a real peer finishes its own quickly.
  const auto is_unauthenticated = [](const auto& entry) {
    return entry.second.stage == Stage::handshaking && entry.second.dialed_address.empty();
  };
  if (std::cmp_greater(std::ranges::count_if(connections_, is_unauthenticated), limits::pending_handshakes)) {
    end(std::ranges::find_if(connections_, is_unauthenticated)->first, "too many handshakes are pending");
  }
}

void ConnectionManager::on_connected(ConnectionId id) {
  with(id, [&](Connection& connection) {
    connection.stage = Stage::handshaking;
    connection.idle_ticks = 0;
    driver_.send(id, connection.handshake.hello());
  });
}

void ConnectionManager::on_open(ConnectionId id, const std::string& medium) {
  with(id, [&](Connection& connection) {
    connection.medium = medium;
    connection.link.emplace(driver_, id, *commands_.receive_pool(),
                            [this, peer = connection.peer().id](Frame frame) {
                              if (observer_ != nullptr) observer_->on_frame(peer, std::move(frame));
                            });
    connection.link->send_heartbeat();
  });
}

void ConnectionManager::on_packet(ConnectionId id, ByteView packet) {
  with(id, [&](Connection& connection) {
    if (connection.stage == Stage::handshaking) return continue_handshake(connection, packet);
    if (!connection.link) throw Error::invalid("a packet came before the link was open");
    if (connection.stage == Stage::opening) bring_up(connection);
    connection.idle_ticks = 0;
    connection.link->on_packet(packet);
  });
}

void ConnectionManager::on_bulk_offered(ConnectionId id, TransferId transfer, size_t bytes,
                                        ReceiveBufferId receive_buffer) {
  with(id, [&](Connection& connection) {
    connection.link->on_bulk_offered(transfer, bytes,
                                     commands_.receive_buffers().take(receive_buffer, bytes));
  });
}

void ConnectionManager::on_bulk_received(ConnectionId id, TransferId transfer) {
  with(id, [&](Connection& connection) { connection.link->on_bulk_received(transfer); });
}

void ConnectionManager::on_bulk_sent(ConnectionId id, TransferId transfer) {
  with(id, [&](Connection& connection) { connection.link->on_bulk_sent(transfer); });
}

void ConnectionManager::continue_handshake(Connection& connection, ByteView message) {
  using enum Handshake::Outcome;
  Handshake::Step step = connection.handshake.receive(message);
  if (step.reply) driver_.send(connection.id, std::move(*step.reply));
  if (connection.handshake.is_authenticated())
    redial_schedule_.on_found(connection.dialed_address, connection.peer().id);

  if (step.outcome == ours_to_decide) {
    step.outcome = chosen_.contains(connection.peer().id) ? redundant : chosen;
    driver_.send(connection.id, Handshake::decision(step.outcome == chosen));
  }
  if (step.outcome == chosen) choose(connection);
  if (step.outcome == redundant) end(connection.id, "the two are linked already");
  if (step.outcome == refused) refuse(connection, step.cause);
}

void ConnectionManager::refuse(const Connection& connection, const std::string& cause) {
  if (connection.dialed_address.empty()) {
    const std::string& name = connection.peer().name;
    warn_once(fmt::format("refused a link from {}: {}", name.empty() ? "a node" : in_quotes(name), cause));
  } else if (redial_schedule_.on_refused(connection.dialed_address, cause) && observer_ != nullptr) {
    observer_->on_refused(connection.dialed_address, cause);
  }
  end(connection.id, cause);
}

void ConnectionManager::choose(Connection& connection) {
  const NodeIdentity& peer = connection.peer();
  // The deciding peer picks a new connection only after its end of the old link has closed.
  if (const auto old = chosen_.find(peer.id); old != chosen_.end()) end(old->second, "it made a new link");
  // The name must match too, as nodes on two machines may both listen on a wildcard and the same port.
  const auto is_previous_process = [&](const Connection& other) {
    return other.stage >= Stage::opening && other.peer().address == peer.address &&
           other.peer().name == peer.name;
  };
  if (!peer.address.empty()) end_if(is_previous_process, "it restarted");

  chosen_[peer.id] = connection.id;
  connection.stage = Stage::opening;
  connection.idle_ticks = 0;
  driver_.open(connection.id);
}

void ConnectionManager::bring_up(Connection& connection) {
  connection.stage = Stage::up;
  const LinkInfo info{connection.peer(), connection.medium, driver_.carries_device_memory(connection.id)};
  commands_.add_link(info, connection.link->outbox());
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
  driver_.close(id);
  if (redial_schedule_.on_attempt_ended(connection.dialed_address) && !is_stopping()) {
    log::warn("still trying to reach {}: {}", connection.dialed_address, reason);
  }
  may_dial_ = true;
  if (connection.stage < Stage::opening) return;

  const NodeIdentity& peer = connection.peer();
  chosen_.erase(peer.id);
  if (connection.stage == Stage::opening) {
    warn_once(fmt::format("could not open a link to {}: {}", in_quotes(peer.name), reason));
    return;
  }
  commands_.remove_link(peer.id);
  if (observer_ != nullptr) observer_->on_link_down(peer.id, reason);
}

}  // namespace reprise::link

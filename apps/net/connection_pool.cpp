#include "apps/net/connection_pool.hpp"

#include <fmt/format.h>

#include <utility>

#include "apps/net/tuning.hpp"

namespace reprise {

void ConnectionPool::send(std::shared_ptr<RoundTrip> trip) {
  if (trip->is_over) return;
  while (!idle_.empty()) {
    const std::shared_ptr<ClientConnection> connection = idle_.back().connection.lock();
    idle_.pop_back();
    if (connection && connection->is_open()) return connection->send(std::move(trip));
  }
  dial_for(std::move(trip));
}

void ConnectionPool::dial_for(std::shared_ptr<RoundTrip> trip) {
  if (trip->is_over) return;
  dialer_->dial(
      [self = shared_from_this(), trip = std::move(trip)](std::expected<Channel, std::string> channel) {
        if (!channel) return trip->finish({.failure = self->failure("cannot connect: " + channel.error())});
        const auto connection = std::make_shared<ClientConnection>(std::move(*channel), self);
        trip->is_over ? connection->return_to_pool() : connection->send(trip);
      });
}

void ConnectionPool::keep(const std::shared_ptr<ClientConnection>& connection) {
  if (is_retired_) return connection->close();
  idle_.push_back({connection, std::chrono::steady_clock::now() + tuning::upstream_idle_lifetime});
  schedule_sweep();
}

void ConnectionPool::retire() {
  is_retired_ = true;
  close_expired(std::chrono::steady_clock::time_point::max());
  sweep_.cancel();
}

Error ConnectionPool::failure(std::string_view cause) const {
  return Error::unavailable(fmt::format("{}: {}", dialer_->origin().text(), cause));
}

void ConnectionPool::close_expired(std::chrono::steady_clock::time_point now) {
  for (; !idle_.empty() && idle_.front().expires <= now; idle_.pop_front()) {
    if (const auto connection = idle_.front().connection.lock()) connection->close();
  }
}

void ConnectionPool::schedule_sweep() {
  if (idle_.empty() || std::exchange(is_sweep_due_, true)) return;
  sweep_.expires_at(idle_.front().expires);
  sweep_.async_wait([self = shared_from_this()](boost::system::error_code) {
    self->is_sweep_due_ = false;
    self->close_expired(std::chrono::steady_clock::now());
    self->schedule_sweep();
  });
}

}  // namespace reprise

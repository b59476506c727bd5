#include "apps/net/client_connection.hpp"

#include <fmt/format.h>

#include <utility>

#include "apps/net/connection_pool.hpp"
#include "apps/net/tuning.hpp"

namespace reprise {

void RoundTrip::finish(HttpProgress update) {
  request.reset();
  HttpClient::Listener last = std::exchange(listener, {});
  update.is_last = true;
  if (!is_over.exchange(true)) last(std::move(update));
}

void ClientConnection::send(std::shared_ptr<RoundTrip> trip) {
  trip_ = std::move(trip);
  trip_->connection = shared_from_this();
  reader_.emplace();
  written_bytes_ = 0;
  is_written_ = is_answered_ = false;
  write();
  listen();
}

void ClientConnection::listen(Channel::Socket::wait_type wait) {
  if (!is_open() || (trip_ && !trip_->wants_input()) || std::exchange(is_listening_, true)) return;
  channel_.when_ready(wait, [self = shared_from_this()] {
    self->is_listening_ = false;
    self->read();
  });
}

void ClientConnection::close() {
  channel_.close();
  if (trip_) std::exchange(trip_, {})->connection.reset();
}

void ClientConnection::return_to_pool() {
  was_idle_ = true;
  listen();
  pool_->keep(shared_from_this());
}

void ClientConnection::write() {
  if (!is_open()) return;
  const RoundTrip::Request& request = *trip_->request;
  const Channel::Progress progress =
      channel_.write({request.head, request.body, request.body_end}, written_bytes_);
  written_bytes_ += progress.bytes;
  is_written_ = written_bytes_ == request.head.size() + request.body.size() + request.body_end.size();
  // The read side reports a failure, since an error response may have come before it.
  if (is_written_ || progress.has_ended) return;
  channel_.when_ready(progress.wait_for, [self = shared_from_this()] { self->write(); });
}

void ClientConnection::read() {
  if (!is_open() || (trip_ && !trip_->wants_input())) return;
  const std::span<char> buffer = pool_->read_buffer();
  const size_t kept_bytes = unparsed_.copy(buffer.data(), buffer.size());
  const Channel::Progress progress = channel_.read(buffer.subspan(kept_bytes));
  if (progress.bytes > 0 || progress.has_ended) {
    trip_ ? on_input({buffer.data(), kept_bytes + progress.bytes}, progress) : close();
  }
  listen(progress.wait_for);
}

void ClientConnection::on_input(std::string_view input, const Channel::Progress& progress) {
  is_answered_ = is_answered_ || progress.bytes > 0;
  if (is_answered_ && is_written_) trip_->request.reset();
  if (const auto fault = reader_->read(input)) return fail("its response is not valid HTTP: " + *fault);
  if (progress.has_ended && progress.failure.empty()) reader_->read_end();
  if (reader_->is_complete())
    return finish(reader_->keeps_alive() && is_written_ && input.empty() && !progress.has_ended);
  if (progress.has_ended) {
    return fail(fmt::format("the connection ended {}{}{}",
                            is_answered_ ? "before the response did" : "with no response",
                            progress.failure.empty() ? "" : ": ", progress.failure));
  }
  unparsed_ = input;
  unparsed_.shrink_to_fit();
  if (reader_->has_update() && !trip_->is_over) notify(reader_->take_update());
}

void ClientConnection::notify(HttpProgress update) {
  trip_->unheld_bytes += update.body.size();
  if (trip_->unheld_bytes >= tuning::upstream_read_ahead_bytes) {
    trip_->unheld_bytes = 0;
    trip_->is_held = true;
    update.hold = {nullptr, [trip = std::weak_ptr(trip_), thread = channel_.executor()](void* /*nothing*/) {
                     boost::asio::post(thread, [trip] {
                       const std::shared_ptr<RoundTrip> held = trip.lock();
                       if (held) held->is_held = false;
                       if (held && held->connection) held->connection->listen();
                     });
                   }};
  }
  trip_->listener(std::move(update));
}

void ClientConnection::finish(bool is_reusable) {
  const std::shared_ptr<RoundTrip> trip = std::exchange(trip_, {});
  trip->connection.reset();
  unparsed_.clear();
  is_reusable ? return_to_pool() : close();
  trip->finish(reader_->take_update());
}

void ClientConnection::fail(std::string_view cause) {
  std::shared_ptr<RoundTrip> trip = trip_;
  close();
  // The server may have closed the idle connection just as the request was sent.
  if (was_idle_ && !is_answered_) return pool_->dial_for(std::move(trip));
  HttpProgress update = reader_->take_update();
  update.failure = pool_->failure(cause);
  trip->finish(std::move(update));
}

}  // namespace reprise

#pragma once

#include <boost/asio/steady_timer.hpp>

#include <chrono>
#include <deque>
#include <memory>
#include <span>

#include "apps/net/client_connection.hpp"
#include "apps/net/dialer.hpp"

namespace reprise {

/// A pool of idle connections to one server, which dials when it has none. Once constructed, it runs on the
/// `HttpClients` thread.
class ConnectionPool : public std::enable_shared_from_this<ConnectionPool> {
 public:
  /// Every connection on the thread reads into `read_buffer`.
  ConnectionPool(boost::asio::io_context& context, std::shared_ptr<Dialer> dialer,
                 std::span<char> read_buffer)
      : dialer_(std::move(dialer)), read_buffer_(read_buffer), sweep_(context) {}

  /// Uses the newest idle connection, so that those left over from a burst expire.
  void send(std::shared_ptr<RoundTrip> trip);
  void dial_for(std::shared_ptr<RoundTrip> trip);
  void keep(const std::shared_ptr<ClientConnection>& connection);
  /// Closes the idle connections, and the others as their calls end.
  void retire();

  std::span<char> read_buffer() const { return read_buffer_; }
  Error failure(std::string_view cause) const;

 private:
  struct Idle {
    /// Expired or closed if the server has hung up.
    std::weak_ptr<ClientConnection> connection;
    std::chrono::steady_clock::time_point expires;
  };

  void close_expired(std::chrono::steady_clock::time_point now);
  void schedule_sweep();

  std::shared_ptr<Dialer> dialer_;
  std::span<char> read_buffer_;
  /// Oldest first.
  std::deque<Idle> idle_;
  /// One timer for the whole pool, so that a call sets none.
  boost::asio::steady_timer sweep_;
  bool is_sweep_due_ = false;
  bool is_retired_ = false;
};

}  // namespace reprise

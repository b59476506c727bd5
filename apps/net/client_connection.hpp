#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "actors/upstream/http_client.hpp"
#include "apps/net/channel.hpp"
#include "apps/net/response_reader.hpp"

namespace reprise {

class ClientConnection;
class ConnectionPool;

/// The state of one request and its response. Once it is posted, other threads touch only `is_over`.
struct RoundTrip {
  /// The request's bytes, which are kept for a retry until they are written and the response has begun.
  struct Request {
    std::string head;
    std::string_view body;
    std::shared_ptr<const void> body_owner;
    std::string body_end;
  };

  /// Gives the listener its last update, unless the call was cancelled.
  void finish(HttpProgress update);
  bool wants_input() const { return !is_paused && !is_held; }

  std::optional<Request> request;
  HttpClient::Listener listener;
  /// The connection and the round trip own each other while the call is in flight.
  std::shared_ptr<ClientConnection> connection;
  bool is_paused = false;
  /// Whether an `HttpProgress::hold` is alive, and the bytes delivered since the last one.
  bool is_held = false;
  size_t unheld_bytes = 0;
  /// The call has had its last update, or was cancelled.
  std::atomic<bool> is_over = false;
};

/// A connection to an upstream, for one call at a time. It reads while it writes, to see an early error
/// response, and while it is idle, to see a hang-up. Its call or its pending read keeps it alive. It runs on
/// the `HttpClients` thread.
class ClientConnection : public std::enable_shared_from_this<ClientConnection> {
 public:
  ClientConnection(Channel channel, std::shared_ptr<ConnectionPool> pool)
      : channel_(std::move(channel)), pool_(std::move(pool)) {}

  void send(std::shared_ptr<RoundTrip> trip);
  /// Starts waiting for input, unless it is waiting already or its call is paused.
  void listen(Channel::Socket::wait_type wait = Channel::Socket::wait_read);
  bool is_open() const { return channel_.is_open(); }
  void close();
  void return_to_pool();

 private:
  void write();
  void read();
  void on_input(std::string_view input, const Channel::Progress& progress);
  void notify(HttpProgress update);
  void finish(bool is_reusable);
  void fail(std::string_view cause);

  Channel channel_;
  std::shared_ptr<ConnectionPool> pool_;
  std::shared_ptr<RoundTrip> trip_;
  std::optional<ResponseReader> reader_;
  /// The start of a line that the reader could not finish.
  std::string unparsed_;
  size_t written_bytes_ = 0;
  bool is_written_ = false;
  bool is_answered_ = false;
  bool is_listening_ = false;
  bool was_idle_ = false;
};

}  // namespace reprise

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

/// One call and its response. Once it is posted, only `is_over` is touched off the clients' thread.
struct RoundTrip {
  /// Kept until it has been written and the response has begun, for it may have to go again.
  struct Request {
    std::string head;
    std::string_view body;
    std::shared_ptr<const void> body_owner;
    std::string body_end;
  };

  /// Tells the last news, unless the call was cancelled.
  void finish(HttpProgress news);
  bool is_read() const { return !is_paused && !is_held; }

  std::optional<Request> request;
  HttpClient::Listener listener;
  /// Each holds the other while the call is under way.
  std::shared_ptr<ClientConnection> connection;
  bool is_paused = false;
  /// As in `HttpProgress::hold`, and what has been told since the last such news.
  bool is_held = false;
  size_t unheld_bytes = 0;
  /// It has had its last news, or was cancelled.
  std::atomic<bool> is_over = false;
};

/// A connection to an upstream, which carries one call at a time. It reads while it writes, to hear an early
/// refusal, and while it is idle, to notice a hang-up. Its call keeps it alive, or else that wait.
/// All of it runs on the clients' thread.
class ClientConnection : public std::enable_shared_from_this<ClientConnection> {
 public:
  ClientConnection(Channel channel, std::shared_ptr<ConnectionPool> pool);

  void carry(std::shared_ptr<RoundTrip> trip);
  /// Waits for input, unless it does already or its call is paused.
  void listen(Channel::Socket::wait_type wait = Channel::Socket::wait_read);
  bool is_open() const { return channel_.is_open(); }
  void close();
  /// Puts it in the pool.
  void rest();

 private:
  void write();
  void read();
  void on_input(std::string_view input, const Channel::Progress& progress);
  void tell(HttpProgress news);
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
  bool has_rested_ = false;
};

}  // namespace reprise

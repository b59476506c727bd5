#pragma once

#include <openssl/ssl.h>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace reprise {

/// A connected socket, with or without TLS, whose calls never block. It owns no buffer while it waits, which
/// Asio's own TLS stream would. The thread that uses it must block SIGPIPE.
class Channel {
 public:
  using Socket =
      boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;
  using Buffers = std::array<std::string_view, 3>;

  /// How far a call got. Bytes may have moved even if the channel has ended.
  struct Progress {
    size_t bytes = 0;
    /// What to wait for before the same call is made again.
    Socket::wait_type wait_for = Socket::wait_read;
    bool has_ended = false;
    /// Empty if the peer closed the connection cleanly.
    std::string failure;
  };

  /// The socket must be non-blocking.
  explicit Channel(Socket socket) : socket_(std::move(socket)) {}

  /// The peer's certificate must be for `host`. Call `handshake` next, until `is_secured`.
  void begin_tls(SSL_CTX& context, std::string host);
  Progress handshake();
  bool is_secured() const;

  Progress read(std::span<char> buffer);
  /// Writes as much as the socket takes of what follows the first `written` bytes.
  Progress write(const Buffers& data, size_t written);

  /// Closing the channel calls `handler` too.
  template <class Handler>
  void when_ready(Socket::wait_type wait, Handler handler) {
    if (wait == Socket::wait_read && has_buffered_input_) {
      boost::asio::post(socket_.get_executor(), std::move(handler));
    } else {
      socket_.async_wait(wait, [handler = std::move(handler)](boost::system::error_code) { handler(); });
    }
  }

  auto executor() { return socket_.get_executor(); }
  bool is_open() const { return socket_.is_open(); }
  void close();

 private:
  Progress read_tls(std::span<char> buffer);
  Progress write_tls(const Buffers& data, size_t written);
  /// Interprets the `result` of an OpenSSL call that did not succeed.
  Progress tls_outcome(int result, size_t bytes) const;

  Socket socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
  /// OpenSSL has input that did not fit the last read, so the socket will not report it as readable.
  bool has_buffered_input_ = false;
};

}  // namespace reprise

#include "apps/gateway/http_connection.hpp"

#include <fmt/format.h>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <vector>

#include "schema/limits.hpp"

namespace reprise {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

Error protocol_error(error_code failure) {
  if (failure == http::error::body_limit) {
    return {Remedy::fix_request,
            fmt::format("the request's body is over the limit of {} MiB", limits::http_body_bytes >> 20),
            "request_too_large"};
  }
  if (failure == http::error::header_limit) {
    return {
        Remedy::fix_request,
        fmt::format("the request's headers are over the limit of {} KiB", limits::http_header_bytes >> 10),
        "headers_too_large"};
  }
  return Error::invalid(fmt::format("not a valid HTTP request: {}", failure.message()));
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 3 && text.front() == '%' &&
                         std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    decoded += escaped ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escaped ? 3 : 1);
  }
  return decoded;
}

/// All of a request but its body.
HttpRequest request_head(const http::request_header<>& message, const std::string& peer) {
  std::string_view target = message.target();
  if (target.starts_with("http://")) {  // As a proxy sends it.
    target.remove_prefix(std::min(target.find('/', std::string_view("http://").size()), target.size()));
  }
  HttpRequest request{.method = message.method_string(),
                      .path = percent_decode(target.substr(0, target.find('?'))),
                      .peer = peer};
  for (const auto& field : message) {
    std::string name = field.name_string();
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    // So a value that a proxy has added to its client's is never mistaken for either.
    const auto [header, is_new] = request.headers.try_emplace(std::move(name), field.value());
    if (!is_new) header->second.append(", ").append(field.value());
  }
  return request;
}

/// Empty if the peer has gone already.
std::string peer_of(const HttpSocket& socket) {
  error_code failure;
  const auto endpoint = socket.remote_endpoint(failure);
  return failure ? "" : endpoint.address().to_string();
}

/// One client's socket. It keeps reading while a response is under way, which is how it notices a hang-up.
/// All of it runs on the server's thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(HttpSocket socket, std::shared_ptr<const HttpCommons> commons)
      : socket_(std::move(socket)), commons_(std::move(commons)) {}

  auto executor() { return socket_.get_executor(); }

  void next_request() {
    state_ = State::reading;
    parser_.emplace();
    parser_->body_limit(limits::http_body_bytes);
    parser_->header_limit(limits::http_header_bytes);
    set_deadline(limits::http_patience);
    parse();
  }

  void respond(const HttpResponse& response) {
    const std::string head = head_of(response, fmt::format("Content-Length: {}\r\n", response.body.size()));
    write(head_only_ ? head : head + response.body, [this] { finish_response(); });
  }

  void begin(const HttpResponse& head) {
    keep_alive_ = keep_alive_ && chunked_;
    write(head_of(head, chunked_ ? "Transfer-Encoding: chunked\r\n" : ""), {});
  }

  void write_piece(const std::string& piece, std::function<void()> written) {
    // An empty chunk would end the body.
    write(chunked_ && !piece.empty() ? fmt::format("{:x}\r\n{}\r\n", piece.size(), piece) : piece,
          std::move(written));
  }

  void end() {
    write(chunked_ ? "0\r\n\r\n" : "", [this] { finish_response(); });
  }

  void on_hang_up(std::function<void()> action) {
    hang_up_ = std::move(action);
    if (state_ == State::closed) close();
  }

  void close() {
    state_ = State::closed;
    error_code ignored;
    std::ignore = socket_.close(ignored);
    deadline_.cancel();
    if (hang_up_) std::exchange(hang_up_, {})();
  }

 private:
  using Clock = asio::steady_timer::clock_type;

  /// After its last response a connection drains: closing with unread input would reset it, and the client
  /// might lose that response.
  enum class State { reading, responding, draining, closed };

  /// Bytes to send, and what to call when they have gone.
  struct Output {
    std::string bytes;
    std::vector<std::function<void()>> written;
  };

  void read() {
    constexpr size_t small_read_bytes = 4 << 10;
    constexpr size_t body_read_bytes = 64 << 10;
    const bool pipeline_is_full = state_ == State::responding && input_.size() >= limits::http_header_bytes;
    if (state_ == State::closed || pipeline_is_full || std::exchange(is_reading_, true)) return;
    const bool in_body = state_ == State::draining || (state_ == State::reading && parser_->is_header_done());
    arriving_.resize(in_body ? body_read_bytes : small_read_bytes);
    arriving_.shrink_to_fit();
    socket_.async_read_some(asio::buffer(arriving_),
                            [self = shared_from_this()](error_code failure, size_t bytes) {
                              self->is_reading_ = false;
                              failure ? self->close() : self->on_input(bytes);
                            });
  }

  void on_input(size_t bytes) {
    // The time that the connection was idle is not the request's.
    if (state_ == State::reading && !parser_->got_some()) set_deadline(limits::http_patience);
    if (state_ != State::draining)
      input_.commit(asio::buffer_copy(input_.prepare(bytes), asio::buffer(arriving_)));
    state_ == State::reading ? parse() : read();
  }

  void parse() {
    while (input_.size() > 0 && !parser_->is_done()) {
      const bool had_header = parser_->is_header_done();
      error_code failure;
      input_.consume(parser_->put(input_.data(), failure));
      if (failure == http::error::need_more) break;
      if (failure) return refuse(protocol_error(failure));
      if (!had_header && parser_->is_header_done() && !parser_->is_done()) {
        try {
          expect_body();
        } catch (const Error& error) {
          return refuse(error);
        }
      }
    }
    if (!claim_body()) {
      return refuse(Error::overloaded("too many large requests are arriving; try again shortly")
                        .with_retry_after(limits::http_upload_retry_pause));
    }
    if (parser_->is_done()) hand_over();
    read();
  }

  /// Throws an `Error` if the head alone shows that the body is not wanted.
  void expect_body() {
    const uint64_t tenant = commons_->screen ? commons_->screen(request_head(parser_->get(), peer_)) : 0;
    body_claim_ = std::make_shared<BodyBudget::Claim>(commons_->body_budget, tenant);
    if (boost::beast::iequals(parser_->get()[http::field::expect], "100-continue"))
      write("HTTP/1.1 100 Continue\r\n\r\n", {});
  }

  /// Small bodies are bounded by the number of connections, and so are never refused.
  bool claim_body() {
    const size_t bytes = parser_->get().body().size();
    return bytes <= limits::http_header_bytes || body_claim_->grow_to(bytes);
  }

  void hand_over();

  void refuse(const Error& error) {
    state_ = State::responding;
    keep_alive_ = head_only_ = false;
    const Vendor vendor = request_head(parser_->get(), peer_).vendor();
    parser_.reset();
    body_claim_.reset();
    respond(error_response(error, vendor));
  }

  std::string head_of(const HttpResponse& response, std::string_view framing) {
    const std::string_view reason =
        response.status == 529 ? "Overloaded" : http::obsolete_reason(http::int_to_status(response.status));
    std::string head = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n{}", response.status, reason,
                                   response.content_type, framing);
    for (const auto& [name, value] : response.headers) {
      if (name == "Connection") {
        keep_alive_ = false;
      } else {
        head += fmt::format("{}: {}\r\n", name, value);
      }
    }
    keep_alive_ = keep_alive_ && commons_->keeps_alive;
    return head + (keep_alive_ ? "Connection: keep-alive\r\n\r\n" : "Connection: close\r\n\r\n");
  }

  /// Whatever else is written before the thread comes round to it goes in the same packet.
  void write(std::string bytes, std::function<void()> written) {
    if (state_ == State::closed) return;
    waiting_.bytes.empty() ? waiting_.bytes = std::move(bytes) : waiting_.bytes += bytes;
    if (written) waiting_.written.push_back(std::move(written));
    if (!std::exchange(is_writing_, true))
      asio::post(executor(), [self = shared_from_this()] { self->flush(); });
  }

  void flush() {
    sending_ = std::exchange(waiting_, {});
    if (state_ == State::responding) set_deadline(limits::http_patience);
    asio::async_write(socket_, asio::buffer(sending_.bytes),
                      [self = shared_from_this()](error_code failure, size_t) {
                        failure ? self->close() : self->on_written();
                      });
  }

  void on_written() {
    const Output sent = std::exchange(sending_, {});
    if (state_ == State::responding) due_ = Clock::time_point::max();
    is_writing_ = !waiting_.bytes.empty() || !waiting_.written.empty();
    if (is_writing_) flush();
    for (const auto& written : sent.written) {
      if (state_ != State::closed) written();
    }
  }

  void finish_response() {
    constexpr std::chrono::seconds drain_time{5};
    hang_up_ = {};
    if (keep_alive_) return next_request();
    state_ = State::draining;
    error_code ignored;
    std::ignore = socket_.shutdown(HttpSocket::shutdown_send, ignored);
    set_deadline(drain_time);
    read();
  }

  /// It moves with every write, so the timer is set again only when it has run out.
  void set_deadline(std::chrono::seconds patience) {
    if (state_ == State::closed) return;
    due_ = Clock::now() + patience;
    if (!is_timing_ || due_ < deadline_.expiry()) await_deadline();
  }

  void await_deadline() {
    is_timing_ = true;
    deadline_.expires_at(due_);
    deadline_.async_wait([self = shared_from_this()](error_code cancelled) {
      if (cancelled || self->state_ == State::closed) return;
      self->is_timing_ = false;
      if (self->due_ <= Clock::now()) return self->on_deadline();
      if (self->due_ != Clock::time_point::max()) self->await_deadline();
    });
  }

  void on_deadline() {
    if (state_ != State::reading || !parser_->got_some() || is_writing_) return close();
    refuse({Remedy::fix_request,
            fmt::format("the request did not arrive whole within {} s", limits::http_patience.count()),
            "request_timeout"});
  }

  HttpSocket socket_;
  std::string peer_ = peer_of(socket_);
  std::shared_ptr<const HttpCommons> commons_;
  asio::steady_timer deadline_{socket_.get_executor()};
  Clock::time_point due_ = Clock::time_point::max();
  bool is_timing_ = false;
  State state_ = State::reading;

  /// A read under way has a buffer of its own, because parsing a pipelined request moves `input_`.
  std::vector<char> arriving_;
  boost::beast::flat_buffer input_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::shared_ptr<BodyBudget::Claim> body_claim_;
  bool is_reading_ = false;

  Output sending_;
  Output waiting_;
  bool is_writing_ = false;
  std::function<void()> hang_up_;
  bool keep_alive_ = false;
  bool chunked_ = false;
  bool head_only_ = false;
};

/// Carries each call over to the connection's thread.
class ConnectionResponder : public Responder {
 public:
  explicit ConnectionResponder(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  ~ConnectionResponder() override {  // NOLINT(bugprone-exception-escape): only if memory has run out
    if (!complete_) post([](Connection& connection) { connection.close(); });
  }

  void respond(HttpResponse response) override {
    post([response = std::move(response)](Connection& connection) { connection.respond(response); });
    complete_ = true;
  }

  void begin(HttpResponse head) override {
    post([head = std::move(head)](Connection& connection) { connection.begin(head); });
  }

  void write(std::string piece, std::function<void()> written) override {
    post([piece = std::move(piece), written = std::move(written)](Connection& connection) {
      connection.write_piece(piece, written);
    });
  }

  void end() override {
    post([](Connection& connection) { connection.end(); });
    complete_ = true;
  }

  void on_hang_up(std::function<void()> action) override {
    post([action = std::move(action)](Connection& connection) { connection.on_hang_up(action); });
  }

 private:
  void post(std::function<void(Connection&)> action) {
    if (complete_) return;  // The connection may be serving its next request.
    asio::post(connection_->executor(),
               [connection = connection_, action = std::move(action)] { action(*connection); });
  }

  std::shared_ptr<Connection> connection_;
  bool complete_ = false;
};

void Connection::hand_over() {
  state_ = State::responding;
  due_ = Clock::time_point::max();
  keep_alive_ = parser_->keep_alive();
  chunked_ = parser_->get().version() >= 11;
  head_only_ = parser_->get().method() == http::verb::head;
  input_.shrink_to_fit();
  HttpRequest request = request_head(parser_->get(), peer_);
  request.body = std::move(parser_->release().body());
  request.body_claim = std::move(body_claim_);
  commons_->handler(std::move(request), std::make_unique<ConnectionResponder>(shared_from_this()));
}

}  // namespace

void serve_connection(HttpSocket socket, std::shared_ptr<const HttpCommons> commons) {
  error_code ignored;
  std::ignore = socket.set_option(asio::ip::tcp::no_delay(true), ignored);
  std::make_shared<Connection>(std::move(socket), std::move(commons))->next_request();
}

}  // namespace reprise

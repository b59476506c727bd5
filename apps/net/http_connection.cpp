#include "apps/net/http_connection.hpp"

#include <fmt/format.h>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/status.hpp>

#include <optional>
#include <vector>

#include "apps/net/request_reader.hpp"
#include "apps/net/tuning.hpp"
#include "schema/time.hpp"

namespace reprise {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

/// Empty if the peer has gone already.
std::string peer_of(const HttpSocket& socket) {
  error_code failure;
  const auto endpoint = socket.remote_endpoint(failure);
  return failure ? "" : endpoint.address().to_string();
}

/// The server's side of one connection. It keeps reading while it responds, in order to notice a hang-up. It
/// runs on the server's thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(HttpSocket socket, std::shared_ptr<const HttpServerState> server)
      : socket_(std::move(socket)), server_(std::move(server)) {}

  auto executor() { return socket_.get_executor(); }

  void next_request() {
    state_ = State::reading;
    reader_.emplace(peer_);
    head_bytes_ = tenant_ = 0;
    precheck_headers_.clear();
    set_deadline(server_->timeout);
    parse();
  }

  void respond(const HttpResponse& response) {
    const std::string head = head_of(response, fmt::format("Content-Length: {}\r\n", response.body.size()));
    write(head_only_ ? head : head + response.body,
          [this, claim = response.body_reservation] { finish_response(); });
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
    timer_.cancel();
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
    const bool pipeline_is_full =
        state_ == State::responding && input_.size() >= limits::http_uncounted_bytes;
    if (state_ == State::closed || pipeline_is_full || std::exchange(is_reading_, true)) return;
    // The buffer grows with the body so far, which the budget has counted.
    const size_t body_bytes = state_ == State::reading ? reader_->request().body.size() : 0;
    arriving_.resize(state_ == State::draining
                         ? 4 * small_read_bytes
                         : std::clamp(4 * body_bytes, small_read_bytes, body_read_bytes));
    arriving_.shrink_to_fit();
    socket_.async_read_some(asio::buffer(arriving_),
                            [self = shared_from_this()](error_code failure, size_t bytes) {
                              self->is_reading_ = false;
                              failure ? self->close() : self->on_input(bytes);
                            });
  }

  void on_input(size_t bytes) {
    if (state_ != State::draining)
      input_.commit(asio::buffer_copy(input_.prepare(bytes), asio::buffer(arriving_)));
    state_ == State::reading ? parse() : read();
  }

  void parse() {
    const bool was_idle = !reader_->has_begun();
    try {
      take_input();
    } catch (const Error& error) {
      return refuse(error);
    }
    if (reader_->is_complete()) {
      dispatch();
    } else if (was_idle && reader_->has_begun()) {
      set_deadline(server_->timeout);  // The time that the connection was idle is not the request's.
    }
    read();
  }

  /// Throws an `Error` if the request is to be refused.
  void take_input() {
    std::string_view unread(static_cast<const char*>(input_.data().data()), input_.size());
    if (!reader_->has_head()) {
      reader_->read(unread);
      head_bytes_ += input_.size() - unread.size();
      if (reader_->has_head()) precheck();
    }
    if (reader_->has_head()) reader_->read(unread);
    input_.consume(input_.size() - unread.size());
    if (input_.size() == 0) input_.shrink_to_fit();
    claim_input();
  }

  /// Throws an `Error` if the head alone shows that the request is not wanted.
  void precheck() {
    HttpRequest& request = reader_->request();
    request.has_body = !reader_->is_complete();
    tenant_ = server_->precheck ? server_->precheck(request) : 0;
    if (request.has_body && request.folded_header("expect") == "100-continue")
      write("HTTP/1.1 100 Continue\r\n\r\n", {});
  }

  void save_precheck_headers() {
    for (const auto& [name, value] : reader_->request().response_headers)
      precheck_headers_ += fmt::format("{}: {}\r\n", name, value);
  }

  void claim_input() {
    const size_t body_bytes = reader_->request().body.size();
    const size_t bytes = head_bytes_ + body_bytes + (reader_->has_head() ? 0 : input_.size());
    if (bytes <= limits::http_uncounted_bytes) return;
    const bool is_large = body_bytes > limits::http_header_bytes;
    const std::shared_ptr<BodyBudget>& budget = is_large ? server_->large_requests : server_->small_requests;
    if (!body_claim_ || !body_claim_->is_on(*budget, tenant_))
      body_claim_ = std::make_shared<BodyBudget::Reservation>(budget, tenant_);
    // A small body's spare capacity counts too, since it can be larger than the body.
    const size_t spare_bytes = reader_->request().body.capacity() - body_bytes;
    if (body_claim_->grow_to(is_large ? body_bytes : bytes + spare_bytes)) return;
    throw Error::overloaded(
        fmt::format("too many {}requests are under way; try again shortly", is_large ? "large " : ""))
        .with_retry_after(tuning::http_upload_retry_after);
  }

  void dispatch();

  void refuse(const Error& error) {
    state_ = State::responding;
    keep_alive_ = head_only_ = false;
    const Vendor vendor = reader_->request().vendor();
    save_precheck_headers();
    reader_.reset();
    input_ = {};
    body_claim_.reset();
    respond(error_response(error, vendor));
  }

  std::string head_of(const HttpResponse& response, std::string_view framing) {
    const std::string_view reason =
        response.status == 529 ? "Overloaded" : http::obsolete_reason(http::int_to_status(response.status));
    std::string head = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n{}", response.status, reason,
                                   response.content_type, framing);
    head += precheck_headers_;
    for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
    keep_alive_ = keep_alive_ && server_->keeps_alive;
    return head + (keep_alive_ ? "Connection: keep-alive\r\n\r\n" : "Connection: close\r\n\r\n");
  }

  /// Buffers the bytes. All that is written before the posted flush runs goes in one packet.
  void write(std::string bytes, std::function<void()> written) {
    if (state_ == State::closed) return;
    waiting_.bytes.empty() ? waiting_.bytes = std::move(bytes) : waiting_.bytes += bytes;
    if (written) waiting_.written.push_back(std::move(written));
    if (!std::exchange(is_writing_, true))
      asio::post(executor(), [self = shared_from_this()] { self->flush(); });
  }

  void flush() {
    sending_ = std::exchange(waiting_, {});
    if (state_ == State::responding) set_deadline(server_->timeout);
    asio::async_write(socket_, asio::buffer(sending_.bytes),
                      [self = shared_from_this()](error_code failure, size_t) {
                        failure ? self->close() : self->on_written();
                      });
  }

  void on_written() {
    const Output sent = std::exchange(sending_, {});
    if (state_ == State::responding) deadline_ = Clock::time_point::max();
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

  /// The deadline moves with every write, so the timer is set again only when it expires.
  void set_deadline(std::chrono::milliseconds timeout) {
    if (state_ == State::closed) return;
    deadline_ = Clock::now() + timeout;
    if (!is_timing_ || deadline_ < timer_.expiry()) await_deadline();
  }

  void await_deadline() {
    is_timing_ = true;
    timer_.expires_at(deadline_);
    timer_.async_wait([self = shared_from_this()](error_code cancelled) {
      if (cancelled || self->state_ == State::closed) return;
      self->is_timing_ = false;
      if (self->deadline_ <= Clock::now()) return self->on_deadline();
      if (self->deadline_ != Clock::time_point::max()) self->await_deadline();
    });
  }

  void on_deadline() {
    if (state_ != State::reading || !reader_->has_begun() || is_writing_) return close();
    refuse({Remedy::fix_request,
            fmt::format("the request did not arrive whole within {:g} s", Seconds(server_->timeout).count()),
            "request_timeout"});
  }

  HttpSocket socket_;
  std::string peer_ = peer_of(socket_);
  std::shared_ptr<const HttpServerState> server_;
  asio::steady_timer timer_{socket_.get_executor()};
  Clock::time_point deadline_ = Clock::time_point::max();
  bool is_timing_ = false;
  State state_ = State::reading;

  /// A read under way has a buffer of its own, because parsing a pipelined request moves `input_`.
  std::vector<char> arriving_;
  boost::beast::flat_buffer input_;
  std::optional<RequestReader> reader_;
  size_t head_bytes_ = 0;
  uint64_t tenant_ = 0;
  std::shared_ptr<BodyBudget::Reservation> body_claim_;
  /// Whole lines.
  std::string precheck_headers_;
  bool is_reading_ = false;

  Output sending_;
  Output waiting_;
  bool is_writing_ = false;
  std::function<void()> hang_up_;
  bool keep_alive_ = false;
  bool chunked_ = false;
  bool head_only_ = false;
};

/// A `Responder` that posts each operation to the connection's thread.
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

void Connection::dispatch() {
  state_ = State::responding;
  deadline_ = Clock::time_point::max();
  save_precheck_headers();
  HttpRequest request = std::move(reader_->request());
  keep_alive_ = reader_->keeps_alive();
  chunked_ = reader_->takes_chunks();
  head_only_ = request.method == "HEAD";
  input_.shrink_to_fit();
  request.body_reservation = std::move(body_claim_);
  server_->handler(std::move(request), std::make_unique<ConnectionResponder>(shared_from_this()));
}

}  // namespace

void serve_connection(HttpSocket socket, std::shared_ptr<const HttpServerState> server) {
  error_code ignored;
  std::ignore = socket.set_option(asio::ip::tcp::no_delay(true), ignored);
  std::make_shared<Connection>(std::move(socket), std::move(server))->next_request();
}

}  // namespace reprise

#include "apps/net/http_server.hpp"

#include <fmt/format.h>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <latch>
#include <thread>
#include <utility>

#include "apps/net/http_connection.hpp"
#include "schema/limits.hpp"
#include "schema/log.hpp"

namespace reprise {

namespace asio = boost::asio;
using asio::ip::tcp;

namespace {

/// A server state that answers every request with `error`, without reading its body.
std::shared_ptr<HttpServerState> refusing(const Error& error, std::chrono::seconds timeout) {
  const auto handler = [error](const HttpRequest& request, const std::unique_ptr<Responder>& responder) {
    HttpResponse response = error_response(error, request.vendor());
    response.headers.emplace_back("Connection", "close");
    responder->respond(std::move(response));
  };
  const auto precheck = [error](const HttpRequest& /*head*/) -> uint64_t { throw Error(error); };
  return std::make_shared<HttpServerState>(handler, precheck, timeout);
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(const std::string& host, uint16_t port, size_t max_connections, size_t budget_bytes)
      : max_connections_(max_connections) {
    server_->small_requests = std::make_shared<BodyBudget>(budget_bytes);
    server_->large_requests = std::make_shared<BodyBudget>(budget_bytes);
    try {
      const tcp::endpoint endpoint = *tcp::resolver(context_).resolve(host, std::to_string(port)).begin();
      acceptor_ = tcp::acceptor(context_, endpoint);
    } catch (const boost::system::system_error& failure) {
      const bool taken = failure.code() == asio::error::address_in_use;
      throw Error::invalid(fmt::format("cannot listen on {} port {}: {}{}", in_quotes(host), port,
                                       failure.code().message(), taken ? "; choose another port" : ""));
    }
    const tcp::endpoint bound = acceptor_.local_endpoint();
    const std::string address = bound.address().to_string();
    url_ = fmt::format("http://{}:{}", bound.address().is_v6() ? "[" + address + "]" : address, bound.port());
    accept();
    thread_ = std::jthread([this] { context_.run(); });
  }

  ~Listener() {  // NOLINT(bugprone-exception-escape): only if memory has run out
    // Responses that are being written get a moment to leave.
    shutdown_timer_.expires_after(std::chrono::milliseconds(20));
    shutdown_timer_.async_wait([this](boost::system::error_code) { context_.stop(); });
  }

  const std::string& url() const { return url_; }

  void serve(HttpHandler handler, HttpPrecheck precheck) {
    asio::post(context_, [this, handler = std::move(handler), precheck = std::move(precheck)] {
      server_->handler = handler;
      server_->precheck = precheck;
    });
  }

  void shed_connections() {
    asio::post(context_, [this] { server_->keeps_alive = false; });
  }

  void stop_listening() {
    std::latch closed(1);
    asio::post(context_, [&] {
      boost::system::error_code ignored;
      std::ignore = acceptor_.close(ignored);
      closed.count_down();
    });
    closed.wait();
  }

 private:
  void accept() {
    acceptor_.async_accept(context_.get_executor(),
                           [this](boost::system::error_code failure, HttpSocket socket) {
                             if (!acceptor_.is_open()) return;
                             if (failure) return accept_later(failure);
                             // Each connection holds the shared state, so its use count counts them.
                             const bool full = std::cmp_greater(server_.use_count(), max_connections_);
                             serve_connection(std::move(socket), full ? overflow_ : server_);
                             accept();
                           });
  }

  /// Out of descriptors, accepting again at once would spin.
  void accept_later(boost::system::error_code failure) {
    log::warn("cannot accept a connection: {}", failure.message());
    accept_timer_.expires_after(std::chrono::milliseconds(250));
    accept_timer_.async_wait([this](boost::system::error_code) { accept(); });
  }

  size_t max_connections_;
  asio::io_context context_{1};
  /// Keeps the thread running after the listener and the last connection have closed.
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  tcp::acceptor acceptor_{context_};
  asio::steady_timer accept_timer_{context_};
  asio::steady_timer shutdown_timer_{context_};
  std::shared_ptr<HttpServerState> server_ =
      refusing(Error::unavailable("the server is starting"), limits::http_patience);
  std::shared_ptr<HttpServerState> overflow_ =
      refusing(Error::overloaded("too many connections are open"), limits::http_overflow_patience);
  std::string url_;
  std::jthread thread_;
};

HttpServer::HttpServer(const std::string& host, uint16_t port, size_t max_connections, size_t budget_bytes)
    : listener_(std::make_unique<Listener>(host, port, max_connections, budget_bytes)) {}

HttpServer::~HttpServer() = default;

void HttpServer::serve(HttpHandler handler, HttpPrecheck precheck) {
  listener_->serve(std::move(handler), std::move(precheck));
}

void HttpServer::shed_connections() {
  listener_->shed_connections();
}

void HttpServer::stop_listening() {
  listener_->stop_listening();
}

std::string HttpServer::url() const {
  return listener_->url();
}

}  // namespace reprise

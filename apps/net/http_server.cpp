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

/// They answer every request with `error`, and wait for no body.
std::shared_ptr<HttpServerState> refusing(const Error& error, std::chrono::seconds patience) {
  const auto handler = [error](const HttpRequest& request, const std::unique_ptr<Responder>& responder) {
    HttpResponse response = error_response(error, request.vendor());
    response.headers.emplace_back("Connection", "close");
    responder->respond(std::move(response));
  };
  const auto screen = [error](const HttpRequest& /*head*/) -> uint64_t { throw Error(error); };
  return std::make_shared<HttpServerState>(handler, screen, patience);
}

}  // namespace

class HttpServer::Listener {
 public:
  Listener(const std::string& host, uint16_t port, size_t most_connections, size_t budget_bytes)
      : most_connections_(most_connections) {
    commons_->small_requests = std::make_shared<BodyBudget>(budget_bytes);
    commons_->large_requests = std::make_shared<BodyBudget>(budget_bytes);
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
    // Last words that are on their way get a moment to leave.
    farewell_.expires_after(std::chrono::milliseconds(20));
    farewell_.async_wait([this](boost::system::error_code) { context_.stop(); });
  }

  const std::string& url() const { return url_; }

  void serve(HttpHandler handler, HttpScreen screen) {
    asio::post(context_, [this, handler = std::move(handler), screen = std::move(screen)] {
      commons_->handler = handler;
      commons_->screen = screen;
    });
  }

  void shed_connections() {
    asio::post(context_, [this] { commons_->keeps_alive = false; });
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
                             if (failure) return pause(failure);
                             // Each connection holds the commons, which makes this their count.
                             const bool full = std::cmp_greater(commons_.use_count(), most_connections_);
                             serve_connection(std::move(socket), full ? overflow_ : commons_);
                             accept();
                           });
  }

  /// Out of descriptors, accepting again at once would spin.
  void pause(boost::system::error_code failure) {
    log::warn("cannot accept a connection: {}", failure.message());
    pause_.expires_after(std::chrono::milliseconds(250));
    pause_.async_wait([this](boost::system::error_code) { accept(); });
  }

  size_t most_connections_;
  asio::io_context context_{1};
  /// It goes on after it has stopped listening, and its last connection has closed.
  asio::executor_work_guard<asio::io_context::executor_type> work_{context_.get_executor()};
  tcp::acceptor acceptor_{context_};
  asio::steady_timer pause_{context_};
  asio::steady_timer farewell_{context_};
  std::shared_ptr<HttpServerState> commons_ =
      refusing(Error::unavailable("the server is starting"), limits::http_patience);
  std::shared_ptr<HttpServerState> overflow_ =
      refusing(Error::overloaded("too many connections are open"), limits::http_overflow_patience);
  std::string url_;
  std::jthread thread_;
};

HttpServer::HttpServer(const std::string& host, uint16_t port, size_t most_connections, size_t budget_bytes)
    : listener_(std::make_unique<Listener>(host, port, most_connections, budget_bytes)) {}

HttpServer::~HttpServer() = default;

void HttpServer::serve(HttpHandler handler, HttpScreen screen) {
  listener_->serve(std::move(handler), std::move(screen));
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

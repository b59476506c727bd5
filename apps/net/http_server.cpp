#include "apps/net/http_server.hpp"

#include <fmt/format.h>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <latch>
#include <thread>
#include <utility>

#include "apps/net/http_connection.hpp"
#include "schema/log.hpp"
#include "transport/host_port.hpp"

namespace reprise {

namespace asio = boost::asio;
using asio::ip::tcp;

namespace {

/// A server state whose precheck refuses every request with `error`, so that it needs no handler.
std::shared_ptr<HttpServerState> refusing(const Error& error, std::chrono::seconds timeout) {
  const auto precheck = [error](const HttpRequest& /*head*/) -> uint64_t { throw Error(error); };
  return std::make_shared<HttpServerState>(nullptr, precheck, timeout);
}

}  // namespace

struct HttpServer::Listener {
  void accept() {
    const auto on_accepted = [this](boost::system::error_code failure, HttpSocket socket) {
      if (!acceptor.is_open()) return;
      if (failure) return accept_later(failure);
      // Each connection holds the shared state, so its use count counts them.
      const bool is_full = std::cmp_greater(server.use_count(), max_connections);
      serve_connection(std::move(socket), is_full ? overflow : server);
      accept();
    };
    acceptor.async_accept(context.get_executor(), on_accepted);
  }

  /// Out of descriptors, accepting again at once would spin.
  void accept_later(boost::system::error_code failure) {
    log::warn("cannot accept a connection: {}", failure.message());
    accept_timer.expires_after(std::chrono::milliseconds(250));
    accept_timer.async_wait([this](boost::system::error_code) { accept(); });
  }

  size_t max_connections;
  asio::io_context context{1};
  /// Keeps the thread running after the listener and the last connection have closed.
  asio::executor_work_guard<asio::io_context::executor_type> work{context.get_executor()};
  tcp::acceptor acceptor{context};
  asio::steady_timer accept_timer{context};
  asio::steady_timer shutdown_timer{context};
  std::shared_ptr<HttpServerState> server =
      refusing(Error::unavailable("the server is starting"), limits::http_patience);
  std::shared_ptr<HttpServerState> overflow =
      refusing(Error::overloaded("too many connections are open"), limits::http_overflow_patience);
  std::jthread thread;
};

HttpServer::HttpServer(const std::string& host, uint16_t port, size_t max_connections, size_t budget_bytes)
    : listener_(std::make_unique<Listener>(max_connections)) {
  asio::io_context& context = listener_->context;
  listener_->server->small_requests = std::make_shared<BodyBudget>(budget_bytes);
  listener_->server->large_requests = std::make_shared<BodyBudget>(budget_bytes);
  try {
    const tcp::endpoint endpoint = *tcp::resolver(context).resolve(host, std::to_string(port)).begin();
    listener_->acceptor = tcp::acceptor(context, endpoint);
  } catch (const boost::system::system_error& failure) {
    const bool taken = failure.code() == asio::error::address_in_use;
    throw Error::invalid(fmt::format("cannot listen on {} port {}: {}{}", in_quotes(host), port,
                                     failure.code().message(), taken ? "; choose another port" : ""));
  }
  const tcp::endpoint bound = listener_->acceptor.local_endpoint();
  url_ = "http://" + HostPort{bound.address().to_string(), bound.port()}.text();
  listener_->accept();
  listener_->thread = std::jthread([&context] { context.run(); });
}

HttpServer::~HttpServer() {  // NOLINT(bugprone-exception-escape): only if memory has run out
  // Responses that are being written get a moment to leave.
  listener_->shutdown_timer.expires_after(std::chrono::milliseconds(20));
  listener_->shutdown_timer.async_wait(
      [&context = listener_->context](boost::system::error_code) { context.stop(); });
}

void HttpServer::serve(HttpHandler handler, HttpPrecheck precheck) {
  asio::post(listener_->context,
             [&server = *listener_->server, handler = std::move(handler), precheck = std::move(precheck)] {
               server.handler = handler;
               server.precheck = precheck;
             });
}

void HttpServer::shed_connections() {
  asio::post(listener_->context, [&server = *listener_->server] { server.keeps_alive = false; });
}

void HttpServer::stop_listening() {
  std::latch closed(1);
  asio::post(listener_->context, [&] {
    boost::system::error_code ignored;
    std::ignore = listener_->acceptor.close(ignored);
    closed.count_down();
  });
  closed.wait();
}

}  // namespace reprise

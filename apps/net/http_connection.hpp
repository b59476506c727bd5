#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <chrono>
#include <memory>

#include "apps/net/body_budget.hpp"
#include "apps/net/http.hpp"
#include "schema/limits.hpp"

namespace reprise {

/// Names its executor, since the type-erased default is slower to run and to compile.
using HttpSocket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

/// What a server's connections share. Each holds it for as long as it lives.
struct HttpServerState {
  HttpHandler handler;
  /// May be empty.
  HttpPrecheck precheck;
  /// How long a connection may be idle, a request may take to arrive, and a client may take to accept one
  /// write.
  std::chrono::milliseconds timeout = limits::http_patience;
  bool keeps_alive = true;
  /// Two budgets, so that large uploads never keep out a request of the usual size.
  std::shared_ptr<BodyBudget> small_requests = std::make_shared<BodyBudget>(limits::http_budget_bytes);
  std::shared_ptr<BodyBudget> large_requests = std::make_shared<BodyBudget>(limits::http_budget_bytes);
};

/// Reads requests from `socket` and writes their responses, one at a time, until either side closes it.
void serve_connection(HttpSocket socket, std::shared_ptr<const HttpServerState> server);

}  // namespace reprise

#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <chrono>
#include <memory>

#include "apps/gateway/body_budget.hpp"
#include "apps/gateway/http.hpp"
#include "schema/limits.hpp"

namespace reprise {

/// Names its executor, since the type-erased default is slower to run and to compile.
using HttpSocket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

/// What a server's connections share. Each holds it for as long as it lives.
struct HttpCommons {
  HttpHandler handler;
  /// May be empty.
  HttpScreen screen;
  /// For a connection to be idle, for a request to arrive whole, and for a reader to take one write.
  std::chrono::milliseconds patience = limits::http_patience;
  bool keeps_alive = true;
  std::shared_ptr<BodyBudget> body_budget = std::make_shared<BodyBudget>();
};

/// Reads requests from `socket` and writes their responses, one at a time, until either side closes it.
void serve_connection(HttpSocket socket, std::shared_ptr<const HttpCommons> commons);

}  // namespace reprise

#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <atomic>
#include <memory>

#include "apps/gateway/http.hpp"

namespace reprise {

/// Names its executor, since the type-erased default is slower to run and to compile.
using HttpSocket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

/// What a server's connections share. Each holds it for as long as it lives.
struct HttpCommons {
  HttpHandler handler;
  /// Of the large bodies that are arriving, or that the handler still has.
  std::shared_ptr<std::atomic<size_t>> body_bytes = std::make_shared<std::atomic<size_t>>();
};

/// Reads requests from `socket` and writes their responses, one at a time, until either side closes it.
void serve_connection(HttpSocket socket, std::shared_ptr<const HttpCommons> commons);

}  // namespace reprise

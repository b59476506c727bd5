#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <memory>

#include "apps/gateway/http.hpp"

namespace reprise {

/// Names its executor, since the type-erased default is slower to run and to compile.
using HttpSocket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

/// Reads requests from `socket` and writes their responses, one at a time, until either side closes it.
/// The connection holds `handler` for as long as it lives.
void serve_connection(HttpSocket socket, std::shared_ptr<const HttpHandler> handler);

}  // namespace reprise

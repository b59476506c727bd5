#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "apps/net/http.hpp"
#include "schema/limits.hpp"

namespace reprise {

/// An HTTP/1.1 server on a thread of its own.
class HttpServer {
 public:
  /// Listens at once, and answers 503 until it has a handler. Port 0 takes any free one. A connection past
  /// `max_connections` gets a 429, as does a request that its budget has no room for. Throws an `Error` if it
  /// cannot listen.
  HttpServer(const std::string& host, uint16_t port, size_t max_connections = limits::http_connections,
             size_t budget_bytes = limits::http_budget_bytes);
  /// Closes every connection. No `Responder` may outlive this.
  ~HttpServer();

  /// Both are called on the server's thread. Any thread may replace them.
  void serve(HttpHandler handler, HttpPrecheck precheck);
  /// From now on, a connection closes after its next response.
  void shed_connections();
  /// Frees the port before it returns. Open connections go on.
  void stop_listening();
  const std::string& url() const { return url_; }

 private:
  struct Listener;
  std::string url_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace reprise

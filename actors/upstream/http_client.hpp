#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "schema/error.hpp"

namespace reprise {

/// A request to an upstream's server.
struct HttpCall {
  /// With no body, the method is GET. With one it is POST, and the body is JSON.
  std::string path;
  /// Whole lines, each with its CRLF.
  std::string headers;
  /// The body is these two, end to end. The first is not copied: `body_owner` keeps it alive.
  std::string_view body;
  std::shared_ptr<const void> body_owner;
  std::string body_end;
};

/// The part of a response that has arrived since the last update.
struct HttpProgress {
  /// These three are set in every update once the response's head has arrived.
  unsigned status = 0;
  bool is_event_stream = false;
  std::chrono::seconds retry_after{};
  std::string body;
  /// Nothing follows.
  bool is_last = false;
  /// Set in the last update if the response is incomplete. It is an `Error::unavailable`.
  std::optional<Error> failure;
  /// Backpressure: if set, the socket is not read until this is released.
  std::shared_ptr<void> hold;
};

/// A handle to a request in flight. Destroying it before the last update closes the connection, which cancels
/// the request in the engine. An update that was already on its way may still arrive.
class HttpTransfer {
 public:
  virtual ~HttpTransfer() = default;

  /// While it is paused, its socket is not read.
  virtual void pause(bool is_paused) = 0;
};

/// A thread-safe pool of keep-alive connections to one server. Only connecting has a timeout.
class HttpClient {
 public:
  /// Called on the client's thread, once for all that one read of the socket brought.
  using Listener = std::move_only_function<void(HttpProgress)>;

  virtual ~HttpClient() = default;

  [[nodiscard]] virtual std::unique_ptr<HttpTransfer> send(HttpCall call, Listener listener) = 0;
};

}  // namespace reprise

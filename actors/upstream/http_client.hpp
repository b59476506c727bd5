#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

/// What has arrived of a response since the last news.
struct HttpProgress {
  /// These three are set in all news from the response's head on.
  unsigned status = 0;
  bool is_event_stream = false;
  std::chrono::seconds retry_after{};
  std::string body;
  /// Nothing follows.
  bool is_last = false;
  /// In the last news, if the response is not whole. It is an `Error::unavailable`.
  std::optional<Error> failure;
  /// If it is set, no more is read while it lives, so a listener that lags is not buried.
  std::shared_ptr<void> hold;
};

/// A call under way. Destroying it before its last news closes its connection, which is how an engine learns
/// of a cancellation. News that was on its way may still come.
class HttpTransfer {
 public:
  virtual ~HttpTransfer() = default;

  /// While it is paused, its socket is not read.
  virtual void pause(bool is_paused) = 0;
};

/// The connections to one server, which are kept alive and opened as needed. Any thread may use it. Only
/// connecting has a deadline.
class HttpClient {
 public:
  /// Called on the client's thread, once for all that one read of the socket brought.
  using Listener = std::move_only_function<void(HttpProgress)>;

  virtual ~HttpClient() = default;

  [[nodiscard]] virtual std::unique_ptr<HttpTransfer> send(HttpCall call, Listener listener) = 0;
};

}  // namespace reprise

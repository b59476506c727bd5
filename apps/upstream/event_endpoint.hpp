#pragma once

#include <string>
#include <string_view>

namespace reprise {

/// A ZeroMQ endpoint for an engine's KV events.
struct EventEndpoint {
  /// In ZeroMQ's form.
  std::string address;
  /// We bind it, and the engine connects.
  bool we_bind = false;
  bool is_ipv6 = false;

  /// Reads `[@]tcp://host:port` or `[@]ipc://path`. Throws an `Error` that says what is wrong with it.
  static EventEndpoint parse(std::string_view text);
};

}  // namespace reprise

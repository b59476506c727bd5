#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace reprise {

/// A listening address: a host and a port.
struct HostPort {
  /// A name or a numeric address, with no brackets.
  std::string host;
  uint16_t port = 0;

  /// Reads `host:port`, or `[address]:port` for IPv6. Throws an `Error` that says what is wrong with it.
  static HostPort parse(std::string_view text);
  std::string text() const;

  bool operator==(const HostPort&) const = default;
};

// These two resolve the name, so they may block on DNS. Both return false if it does not resolve.

/// Whether every address of `host` is a loopback address. The wildcards `0.0.0.0` and `::` are not.
bool is_loopback(const std::string& host);
/// Whether this machine has one of the addresses of `host`, and so can listen there.
bool is_local(const std::string& host);

}  // namespace reprise

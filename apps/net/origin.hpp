#pragma once

#include <string>
#include <string_view>

#include "transport/host_port.hpp"

namespace reprise {

/// The parsed URL of an upstream's server.
struct Origin {
  bool is_tls = false;
  /// Gives the Host header, SNI, and the name that the certificate must have.
  HostPort server;
  /// If not empty, the numeric address to dial in place of the server's name: one pod of a headless service.
  std::string address;
  /// Goes before every call's path. It is the URL's path without a trailing `/` or `/v1`.
  std::string base_path;

  /// Reads `http[s]://host[:port][/path]`. Throws an `Error` that says what is wrong with it.
  static Origin parse(std::string_view url);
  /// The URL, always with its port, and with `address` in the host's place if there is one.
  std::string text() const;

  bool operator==(const Origin&) const = default;
};

/// A URL or a path without the trailing `/` or `/v1` that an SDK's base URL has.
std::string without_api_suffix(std::string_view url);

}  // namespace reprise

#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include "transport/host_port.hpp"

namespace reprise {

/// A numeric IPv4 or IPv6 address and a port, in the form that system calls take.
class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const sockaddr& address);

  /// The addresses of a host, IPv4 first. It may wait for DNS, and throws an `Error` if there are none.
  static std::vector<SocketAddress> resolve(const HostPort& where);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const;
  int family() const { return storage_.ss_family; }
  HostPort host_port() const;

  bool is_loopback() const;
  bool is_wildcard() const;
  bool is_local() const { return is_wildcard() || interface().has_value(); }
  /// The name of this machine's network interface that has the address.
  std::optional<std::string> interface() const;

 private:
  sockaddr_storage storage_{};
};

}  // namespace reprise

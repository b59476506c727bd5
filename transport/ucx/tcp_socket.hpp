#pragma once

#include <optional>

#include "transport/descriptor.hpp"
#include "transport/link/link_driver.hpp"
#include "transport/socket_address.hpp"

namespace reprise::ucx {

/// A non-blocking TCP connection for a few short length-prefixed messages. A failure throws an `Error`.
class TcpSocket {
 public:
  explicit TcpSocket(Descriptor descriptor);
  /// The socket becomes writable when the attempt ends. `check_connected` then throws if it failed.
  static TcpSocket connect(const SocketAddress& address);
  void check_connected() const;

  int descriptor() const { return descriptor_.get(); }
  SocketAddress local_address() const;

  void send(link::ByteView message) const;
  /// The next message, if all of it has arrived.
  std::optional<link::Bytes> receive(size_t limit_bytes);

 private:
  /// Reads until `received_` is that long, and says whether it is.
  bool fill(size_t bytes);

  Descriptor descriptor_;
  link::Bytes received_;
};

/// A non-blocking listening TCP socket.
class TcpListener {
 public:
  /// Throws an `Error` that says why it cannot listen there.
  explicit TcpListener(const HostPort& where);

  int descriptor() const { return descriptor_.get(); }
  SocketAddress address() const;
  /// `nullopt` if no connection is pending, or if the process is out of descriptors.
  std::optional<TcpSocket> accept() const;

 private:
  Descriptor descriptor_;
};

}  // namespace reprise::ucx

#pragma once

#include <optional>

#include "transport/descriptor.hpp"
#include "transport/link/wire.hpp"
#include "transport/socket_address.hpp"

namespace reprise::ucx {

/// A TCP connection that carries a few short messages, each after its length. It never blocks, and throws an
/// `Error` when the connection fails.
class Socket {
 public:
  explicit Socket(Descriptor descriptor);
  /// The socket becomes writable when the try has ended, and then `check_connected` says how.
  static Socket connect(const SocketAddress& address);
  void check_connected() const;

  int descriptor() const { return descriptor_.get(); }
  SocketAddress local_address() const;

  void send(link::ByteView message) const;
  /// The next message, if it has all come.
  std::optional<link::Bytes> receive(size_t limit_bytes);

 private:
  /// Reads until `received_` is that long, and says whether it is.
  bool fill(size_t bytes);

  Descriptor descriptor_;
  link::Bytes received_;
};

class Listener {
 public:
  /// Throws an `Error` that says why it cannot listen there.
  explicit Listener(const HostPort& where);

  int descriptor() const { return descriptor_.get(); }
  SocketAddress address() const;
  /// None if nobody is waiting, or if the process is out of descriptors.
  std::optional<Socket> accept() const;

 private:
  Descriptor descriptor_;
};

}  // namespace reprise::ucx

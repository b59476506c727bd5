#include "transport/ucx/tcp_socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>

#include "transport/link/bytes.hpp"

namespace reprise::ucx {
namespace {

Error socket_error(int number) {
  return Error::unavailable(describe_errno(number));
}

void enable_option(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

Descriptor new_socket(const SocketAddress& address) {
  Descriptor descriptor(socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!descriptor) throw socket_error(errno);
  // Lets a restarted node listen at once, even on a port that an outgoing connection used recently.
  enable_option(descriptor, SOL_SOCKET, SO_REUSEADDR);
  return descriptor;
}

SocketAddress bound_address(const Descriptor& socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  if (getsockname(socket.get(), address, &size) != 0) throw socket_error(errno);
  return SocketAddress(*address);
}

}  // namespace

TcpSocket::TcpSocket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {
  enable_option(descriptor_, IPPROTO_TCP, TCP_NODELAY);
}

TcpSocket TcpSocket::connect(const SocketAddress& address) {
  Descriptor descriptor = new_socket(address);
  if (::connect(descriptor.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS) {
    throw socket_error(errno);
  }
  return TcpSocket(std::move(descriptor));
}

void TcpSocket::check_connected() const {
  int failure = 0;
  socklen_t size = sizeof failure;
  getsockopt(descriptor(), SOL_SOCKET, SO_ERROR, &failure, &size);
  if (failure != 0) throw socket_error(failure);
}

SocketAddress TcpSocket::local_address() const {
  return bound_address(descriptor_);
}

void TcpSocket::send(link::ByteView message) const {
  link::Bytes bytes;
  link::append(bytes, static_cast<uint32_t>(message.size()));
  link::append_bytes(bytes, message);
  // All that a connection ever sends fits the kernel's buffer.
  const ssize_t sent = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (std::cmp_not_equal(sent, bytes.size())) throw socket_error(sent < 0 ? errno : ENOBUFS);
}

std::optional<link::Bytes> TcpSocket::receive(size_t limit_bytes) {
  if (!fill(sizeof(uint32_t))) return std::nullopt;
  const size_t length = link::ByteReader(received_).read<uint32_t>();
  if (length > limit_bytes) throw Error::invalid("it is not a Reprise node");
  if (!fill(sizeof(uint32_t) + length)) return std::nullopt;
  received_.erase(received_.begin(), received_.begin() + sizeof(uint32_t));
  return std::exchange(received_, {});
}

bool TcpSocket::fill(size_t bytes) {
  const size_t held = received_.size();
  if (held >= bytes) return true;
  received_.resize(bytes);
  const ssize_t count = recv(descriptor(), &received_[held], bytes - held, 0);
  if (count == 0) throw Error::unavailable("the connection was closed");
  if (count < 0 && errno != EAGAIN) throw socket_error(errno);
  received_.resize(held + std::max<ssize_t>(count, 0));
  return received_.size() == bytes;
}

TcpListener::TcpListener(const HostPort& where) {
  try {
    const std::vector<SocketAddress> addresses = SocketAddress::resolve(where);
    const auto address = std::ranges::find_if(addresses, &SocketAddress::is_local);
    if (address == addresses.end()) throw Error::invalid("this machine does not have that address");
    descriptor_ = new_socket(*address);
    if (bind(descriptor(), address->get(), address->size()) != 0 || listen(descriptor(), SOMAXCONN) != 0) {
      throw Error::invalid(errno == EADDRINUSE ? "the port is in use" : describe_errno(errno));
    }
  } catch (const Error& error) {
    throw error.within("cannot listen on " + where.text());
  }
}

SocketAddress TcpListener::address() const {
  return bound_address(descriptor_);
}

std::optional<TcpSocket> TcpListener::accept() const {
  Descriptor accepted(accept4(descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!accepted) return std::nullopt;
  return TcpSocket(std::move(accepted));
}

}  // namespace reprise::ucx

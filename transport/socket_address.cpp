#include "transport/socket_address.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "schema/error.hpp"

namespace reprise {
namespace {

const sockaddr_in& as_ipv4(const SocketAddress& address) {
  return *reinterpret_cast<const sockaddr_in*>(address.get());
}

const sockaddr_in6& as_ipv6(const SocketAddress& address) {
  return *reinterpret_cast<const sockaddr_in6*>(address.get());
}

bool is_internet(const sockaddr* address) {
  return address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6);
}

bool same_host(const SocketAddress& one, const SocketAddress& other) {
  if (one.family() != other.family()) return false;
  if (one.family() == AF_INET) return as_ipv4(one).sin_addr.s_addr == as_ipv4(other).sin_addr.s_addr;
  return IN6_ARE_ADDR_EQUAL(&as_ipv6(one).sin6_addr, &as_ipv6(other).sin6_addr);
}

}  // namespace

SocketAddress::SocketAddress(const sockaddr& address) {
  storage_.ss_family = address.sa_family;
  std::memcpy(&storage_, &address, size());
  if (family() != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&as_ipv6(*this).sin6_addr)) return;

  // A socket that listens on `::` reports IPv4 peers in this mapped form.
  sockaddr_in plain{.sin_family = AF_INET, .sin_port = as_ipv6(*this).sin6_port};
  std::memcpy(&plain.sin_addr, &as_ipv6(*this).sin6_addr.s6_addr[12], sizeof plain.sin_addr);
  std::memcpy(&storage_, &plain, sizeof plain);
}

std::vector<SocketAddress> SocketAddress::resolve(const HostPort& where) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int failure =
          getaddrinfo(where.host.c_str(), std::to_string(where.port).c_str(), &hints, &first)) {
    throw Error::invalid(fmt::format("cannot resolve {}: {}", in_quotes(where.host), gai_strerror(failure)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> list(first, freeaddrinfo);

  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    addresses.emplace_back(*entry->ai_addr);
  }
  std::ranges::stable_partition(addresses, [](const auto& address) { return address.family() == AF_INET; });
  return addresses;
}

socklen_t SocketAddress::size() const {
  return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

HostPort SocketAddress::host_port() const {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(get(), size(), host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return {host.data(), ntohs(family() == AF_INET ? as_ipv4(*this).sin_port : as_ipv6(*this).sin6_port)};
}

bool SocketAddress::is_loopback() const {
  if (family() == AF_INET) return ntohl(as_ipv4(*this).sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&as_ipv6(*this).sin6_addr);
}

bool SocketAddress::is_wildcard() const {
  if (family() == AF_INET) return as_ipv4(*this).sin_addr.s_addr == htonl(INADDR_ANY);
  return IN6_IS_ADDR_UNSPECIFIED(&as_ipv6(*this).sin6_addr);
}

std::optional<std::string> SocketAddress::interface() const {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return std::nullopt;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);

  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (!is_internet(entry->ifa_addr)) continue;
    // The loopback interface lists one address of 127.0.0.0/8, and answers to them all.
    const bool covers = (entry->ifa_flags & IFF_LOOPBACK) != 0 && family() == AF_INET && is_loopback();
    if (covers || same_host(*this, SocketAddress(*entry->ifa_addr))) {
      const std::string label = entry->ifa_name;
      return label.substr(0, label.find(':'));
    }
  }
  return std::nullopt;
}

}  // namespace reprise

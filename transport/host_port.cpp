#include "transport/host_port.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "transport/socket_address.hpp"

namespace reprise {
namespace {

bool is_host_character(unsigned char letter) {
  return std::isalnum(letter) != 0 || std::string_view(".-_:%").contains(static_cast<char>(letter));
}

std::vector<SocketAddress> addresses_if_any(const std::string& host) {
  try {
    return SocketAddress::resolve({host});
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

HostPort HostPort::parse(std::string_view text) {
  const auto bad = [&](std::string_view fault) {
    return Error::invalid(fmt::format("the address {} {}", in_quotes(text), fault));
  };
  if (text.contains("://")) throw bad("is a URL; write host:port");
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) throw bad("has no port; write host:port");

  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.contains(':')) {
    throw bad("has several colons; write an IPv6 address in brackets, as in [::1]:7401");
  }
  if (host.empty()) throw bad("has no host; write host:port");
  if (host.size() > limits::host_name_bytes) throw bad("has a host name that is too long");
  if (!std::ranges::all_of(host, is_host_character)) throw bad("has a character that no host name can have");

  uint16_t port = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, failure] = std::from_chars(text.data() + colon + 1, end, port);
  if (failure != std::errc{} || rest != end) throw bad("needs a port from 0 to 65535");
  return {std::string(host), port};
}

std::string HostPort::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

bool is_loopback(const std::string& host) {
  const std::vector<SocketAddress> addresses = addresses_if_any(host);
  return !addresses.empty() && std::ranges::all_of(addresses, &SocketAddress::is_loopback);
}

bool is_local(const std::string& host) {
  return std::ranges::any_of(addresses_if_any(host), &SocketAddress::is_local);
}

}  // namespace reprise

#include "apps/upstream/event_endpoint.hpp"

#include <fmt/format.h>
#include <sys/un.h>

#include <filesystem>

#include "schema/error.hpp"
#include "transport/host_port.hpp"

namespace reprise {
namespace {

void check_ipc_path(std::string_view path, bool we_bind) {
  if (path.empty() || path.contains('\0') || path.contains('*'))
    throw Error::invalid("it needs a plain path");
  if (path.size() >= sizeof(sockaddr_un::sun_path)) throw Error::invalid("its path is too long for a socket");
  // ZeroMQ deletes whatever is at a path that it binds.
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, ignored);
  if (we_bind && exists(status) && !is_socket(status))
    throw Error::invalid("something other than a socket is at its path");
}

HostPort parse_tcp_address(std::string_view host_port, bool we_bind) {
  const bool is_wildcard = host_port.starts_with("*:");
  if (is_wildcard && !we_bind)
    throw Error::invalid("* is for the side that binds; write the engine's host, or begin with @ to bind");
  HostPort parsed =
      HostPort::parse(is_wildcard ? fmt::format("0.0.0.0{}", host_port.substr(1)) : std::string(host_port));
  if (parsed.port == 0) throw Error::invalid("it needs a port from 1 to 65535");
  // ZeroMQ binds addresses and interfaces, but not names.
  if (we_bind && parsed.host == "localhost") parsed.host = "127.0.0.1";
  return parsed;
}

}  // namespace

EventEndpoint EventEndpoint::parse(std::string_view text) {
  constexpr std::string_view tcp_scheme = "tcp://";
  constexpr std::string_view ipc_scheme = "ipc://";
  const bool we_bind = text.starts_with('@');
  const std::string_view address = text.substr(we_bind ? 1 : 0);
  try {
    if (address.starts_with(ipc_scheme)) {
      check_ipc_path(address.substr(ipc_scheme.size()), we_bind);
      return {std::string(address), we_bind};
    }
    if (!address.starts_with(tcp_scheme)) throw Error::invalid("write tcp://host:port or ipc://path");
    const HostPort host_port = parse_tcp_address(address.substr(tcp_scheme.size()), we_bind);
    return {fmt::format("{}{}", tcp_scheme, host_port.text()), we_bind, host_port.host.contains(':')};
  } catch (const Error& error) {
    throw error.within(fmt::format("the KV events' endpoint {}", in_quotes(text)));
  }
}

}  // namespace reprise

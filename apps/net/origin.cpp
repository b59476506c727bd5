#include "apps/net/origin.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/error.hpp"
#include "schema/util/strings.hpp"

namespace reprise {
namespace {

HostPort server_of(std::string_view authority, bool is_tls) {
  const bool has_port = authority.contains(':') && !authority.ends_with(']');
  if (has_port) return HostPort::parse(authority);
  return HostPort::parse(fmt::format("{}:{}", authority, is_tls ? 443 : 80));
}

}  // namespace

std::string without_api_suffix(std::string_view url) {
  while (url.ends_with('/')) url.remove_suffix(1);
  if (constexpr std::string_view version = "/v1"; url.ends_with(version)) url.remove_suffix(version.size());
  return std::string(url);
}

Origin Origin::parse(std::string_view url) {
  // These two may hold a secret, so their messages do not repeat the URL.
  if (url.contains('?') || url.contains('#'))
    throw Error::invalid("an upstream's URL cannot have a query or a fragment");
  if (url.contains('@')) {
    throw Error::invalid(
        "an upstream's URL cannot have a user or a password; give an API key, or write an @ in a path as "
        "%40");
  }
  const auto bad = [&](std::string_view fault) {
    return Error::invalid(fmt::format("the URL {} {}", in_quotes(url), fault));
  };
  if (!std::ranges::all_of(url, [](unsigned char letter) { return letter > ' ' && letter <= '~'; }))
    throw bad("has a space, a control character or a character outside ASCII");

  constexpr std::string_view separator = "://";
  const size_t scheme_bytes = url.find(separator);
  if (scheme_bytes == std::string_view::npos) throw bad("has no scheme; begin it with http:// or https://");
  const std::string scheme = lower_case(url.substr(0, scheme_bytes));
  if (scheme != "http" && scheme != "https") throw bad("must begin with http:// or https://");

  const std::string_view rest = url.substr(scheme_bytes + separator.size());
  const std::string_view authority = rest.substr(0, rest.find('/'));
  if (authority.empty()) throw bad("has no host");
  Origin origin{.is_tls = scheme == "https", .base_path = without_api_suffix(rest.substr(authority.size()))};
  try {
    origin.server = server_of(authority, origin.is_tls);
  } catch (const Error& error) {
    throw error.within(fmt::format("the URL {}", in_quotes(url)));
  }
  if (origin.server.port == 0) throw bad("needs a port from 1 to 65535");
  return origin;
}

std::string Origin::text() const {
  const HostPort dialled{address.empty() ? server.host : address, server.port};
  return fmt::format("{}://{}{}", is_tls ? "https" : "http", dialled.text(), base_path);
}

}  // namespace reprise

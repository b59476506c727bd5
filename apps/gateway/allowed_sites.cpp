#include "apps/gateway/allowed_sites.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "schema/util/strings.hpp"

namespace reprise {
namespace {

constexpr std::string_view scheme_end = "://";

/// Returns the host in lower case, without its port, brackets or trailing dot.
std::string host_name_in(std::string_view authority) {
  authority = authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                         : authority.substr(0, authority.find(':'));
  if (authority.ends_with('.')) authority.remove_suffix(1);
  return lower_case(authority);
}

bool is_numeric_address(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 || inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

bool is_literal_or_localhost(const std::string& host) {
  return host.empty() || host == "localhost" || host.ends_with(".localhost") || is_numeric_address(host);
}

}  // namespace

bool is_proxied(const HttpRequest& request) {
  constexpr std::array proxy_headers{"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"};
  return !is_literal_or_localhost(host_name_in(request.header("host"))) ||
         std::ranges::any_of(proxy_headers, [&](const char* name) { return request.headers.contains(name); });
}

void AllowedSites::allow_host(std::string_view name) {
  if (name.empty() || (name != "*" && name.find_first_of("/*, ") != name.npos))
    throw Error::invalid(
        fmt::format("must be a name such as llm.example.com, or *, not {}", in_quotes(name)));
  hosts_.insert(host_name_in(name));
}

void AllowedSites::allow_origin(std::string_view origin) {
  std::string site = lower_case(origin.substr(0, origin.find_last_not_of('/') + 1));
  const size_t scheme = site.find(scheme_end);
  if (site != "*" &&
      (scheme == site.npos || site.find_first_of("/*, ", scheme + scheme_end.size()) != site.npos)) {
    throw Error::invalid(fmt::format(
        "must be a scheme, a host and perhaps a port, such as http://localhost:3000, or *, not {}",
        in_quotes(origin)));
  }
  // Browsers leave out the scheme's own port.
  if (site.ends_with(site.starts_with("https:") ? ":443" : ":80")) site.resize(site.rfind(':'));
  origins_.insert(std::move(site));
}

bool AllowedSites::is_allowed(const std::string& origin) const {
  return origins_.contains(origin) || origins_.contains("*");
}

std::optional<Error> AllowedSites::refusal_of(const HttpRequest& request, bool is_beyond_loopback) const {
  const std::string host = request.folded_header("host");
  const std::string name = host_name_in(host);
  const bool has_own_host = is_literal_or_localhost(name) || hosts_.contains(name) || hosts_.contains("*");
  if (!is_beyond_loopback && !has_own_host) {
    return Error(
        Remedy::fix_request,
        fmt::format("the Host {} is not this gateway's; send an API key, or start it with --allow-host "
                    "(allow_host in a cluster file)",
                    in_quotes(host)),
        "forbidden");
  }
  if (!request.headers.contains("origin")) return std::nullopt;
  const std::string origin = request.folded_header("origin");
  const bool is_own_page = has_own_host && (origin == "http://" + host || origin == "https://" + host);
  if (is_own_page || is_allowed(origin)) return std::nullopt;
  return Error(
      Remedy::fix_request,
      fmt::format("the Origin {} is not allowed; send an API key, or start the gateway with --allow-origin "
                  "(allow_origin in a cluster file)",
                  in_quotes(origin)),
      "forbidden");
}

void AllowedSites::add_cors_headers(HttpRequest& request) const {
  if (!request.headers.contains("origin") || !is_allowed(request.folded_header("origin"))) return;
  auto& headers = request.response_headers;
  headers = {{"Access-Control-Allow-Origin", std::string(request.header("origin"))},
             {"Access-Control-Expose-Headers", "*"},
             {"Vary", "Origin"}};
  if (request.method != "OPTIONS") return;
  headers.insert(headers.end(), {{"Access-Control-Allow-Methods", "GET, POST"},
                                 {"Access-Control-Allow-Headers",
                                  std::string(request.header("access-control-request-headers"))},
                                 {"Access-Control-Allow-Private-Network", "true"},
                                 {"Access-Control-Max-Age", "600"}});
}

}  // namespace reprise

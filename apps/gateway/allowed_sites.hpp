#pragma once

#include <set>
#include <string>
#include <string_view>

#include "apps/net/http.hpp"

namespace reprise {

/// Keeps out the web pages that a user happens to have open. A browser names the page in `Origin`; and a page
/// that has pointed its own name at loopback, to pass for one of ours, names itself in `Host`.
class AllowedSites {
 public:
  /// `*` allows any. Each throws an `Error` that says what the text should be.
  void allow_host(std::string_view name);
  void allow_origin(std::string_view origin);

  /// Why a request is to be refused, unless it has a key. Beyond loopback, a gateway may have any name.
  std::optional<Error> objection_to(const HttpRequest& request, bool is_beyond_loopback) const;
  /// Lets an allowed page read the response, and answers its browser's preflight.
  void add_cors_headers(HttpRequest& request) const;

 private:
  bool is_own(std::string_view host_header) const;
  bool is_allowed(const std::string& origin) const;

  std::set<std::string, std::less<>> hosts_;
  std::set<std::string, std::less<>> origins_;
};

/// Whether a request shows that a proxy has brought it, so that its caller need not be on this machine.
bool is_proxied(const HttpRequest& request);

}  // namespace reprise

#pragma once

#include <set>
#include <string>
#include <string_view>

#include "apps/net/http.hpp"

namespace reprise {

/// The allow-lists of `Origin` and `Host` headers, which keep a user's open web pages from calling the
/// gateway. A browser puts the page's site in `Origin`; a page that uses DNS rebinding shows its name in
/// `Host`.
class AllowedSites {
 public:
  /// `*` allows any. Each throws an `Error` that says what the text should be.
  void allow_host(std::string_view name);
  void allow_origin(std::string_view origin);

  /// Returns the error for a request that has no key, if its site is not allowed. A gateway that listens
  /// beyond loopback accepts any `Host`.
  std::optional<Error> refusal_of(const HttpRequest& request, bool is_beyond_loopback) const;
  /// Lets an allowed page read the response, and answers its browser's preflight.
  void add_cors_headers(HttpRequest& request) const;

 private:
  bool is_allowed(const std::string& origin) const;

  std::set<std::string, std::less<>> hosts_;
  std::set<std::string, std::less<>> origins_;
};

/// Whether the headers show that the request came through a proxy, so its caller may be remote.
bool is_proxied(const HttpRequest& request);

}  // namespace reprise

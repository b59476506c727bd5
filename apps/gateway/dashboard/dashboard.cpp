#include "apps/gateway/dashboard/dashboard.hpp"

#include "apps/gateway/dashboard_files.hpp"

namespace reprise {
namespace {

HttpResponse static_file(const std::string& type, std::string_view text) {
  return {.content_type = type + "; charset=utf-8",
          .body = std::string(text),
          .headers = {{"Content-Security-Policy",
                       "default-src 'none'; script-src 'self'; style-src 'self'; connect-src "
                       "'self'; frame-ancestors 'none'"},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Cache-Control", "no-cache"}}};
}

}  // namespace

HttpResponse dashboard_html() {
  return static_file("text/html", dashboard_files::html);
}

HttpResponse dashboard_css() {
  return static_file("text/css", dashboard_files::css);
}

HttpResponse dashboard_js() {
  return static_file("text/javascript", dashboard_files::js);
}

}  // namespace reprise

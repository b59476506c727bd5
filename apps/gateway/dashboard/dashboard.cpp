#include "apps/gateway/dashboard/dashboard.hpp"

#include "apps/gateway/dashboard_files.hpp"

namespace reprise {

bool is_dashboard(std::string_view path) {
  return path == "/dashboard" || path == "/dashboard.css" || path == "/dashboard.js";
}

HttpResponse dashboard_file(std::string_view path) {
  HttpResponse response{.content_type = "text/html; charset=utf-8",
                        .body = std::string(dashboard_files::html),
                        .headers = {{"Content-Security-Policy",
                                     "default-src 'none'; script-src 'self'; style-src 'self'; connect-src "
                                     "'self'; frame-ancestors 'none'"},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"Cache-Control", "no-cache"}}};
  if (path.ends_with(".css"))
    std::tie(response.content_type, response.body) =
        std::pair("text/css; charset=utf-8", dashboard_files::css);
  if (path.ends_with(".js"))
    std::tie(response.content_type, response.body) =
        std::pair("text/javascript; charset=utf-8", dashboard_files::js);
  return response;
}

}  // namespace reprise

#pragma once

#include "apps/net/http.hpp"

namespace reprise {

/// The dashboard's static files. They hold no data: the page fetches that from `/admin/status`.
HttpResponse dashboard_html();
HttpResponse dashboard_css();
HttpResponse dashboard_js();

}  // namespace reprise

#pragma once

#include "apps/net/http.hpp"

namespace reprise {

/// The files in dashboard/. They hold nothing of the cluster: the page asks `/admin/status` for that.
bool is_dashboard(std::string_view path);
HttpResponse dashboard_file(std::string_view path);

}  // namespace reprise

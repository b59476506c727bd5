#pragma once

#include <string>
#include <string_view>

#include "apps/gateway/usage/usage_log.hpp"

namespace reprise {

inline constexpr std::string_view explain_routes = "/reprise/";

/// The JSON at a path under `explain_routes`, as far as it is this tenant's. Throws an `Error` if there is
/// none, which is the same for another tenant's record as for one that never was.
std::string explain(const UsageLog& ledger, uint64_t tenant, std::string_view path);

}  // namespace reprise

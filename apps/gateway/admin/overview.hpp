#pragma once

#include "apps/gateway/usage/cost.hpp"
#include "apps/gateway/usage/recent_calls.hpp"

namespace reprise {

/// What the dashboard and `reprise status` show of the calls, as a JSON object. Flows and sessions have their
/// users' names, and are left out unless `shows_names`.
std::string overview_of(const RecentCalls& calls, const Prices& prices, bool shows_names, Date now);

}  // namespace reprise

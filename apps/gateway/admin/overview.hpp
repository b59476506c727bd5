#pragma once

#include "apps/gateway/usage/cost.hpp"
#include "apps/gateway/usage/recent_calls.hpp"

namespace reprise {

/// Summarizes the calls as a JSON object, for the dashboard and `reprise status`. Flows and sessions carry
/// names that users chose, so they appear only if `shows_names`.
std::string overview_of(const RecentCalls& calls, const Prices& prices, bool shows_names, Date now);

}  // namespace reprise

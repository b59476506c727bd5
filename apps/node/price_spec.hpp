#pragma once

#include "actors/cluster/config/settings.hpp"
#include "apps/gateway/usage/cost.hpp"

namespace reprise {

/// Reads a cluster file's `[prices]`. A model's own table starts from the rates above it.
Prices read_prices(const Settings& table);

}  // namespace reprise

#pragma once

#include <optional>

#include "actors/cluster/config/settings.hpp"
#include "apps/gateway/api/model_finder.hpp"
#include "apps/upstream/upstream_spec.hpp"

namespace reprise {

/// The upstreams of a worker's table in a cluster file, if it has any.
std::optional<UpstreamSpec> read_upstreams(const Settings& table);
std::vector<Alias> read_aliases(const Settings& table);

}  // namespace reprise

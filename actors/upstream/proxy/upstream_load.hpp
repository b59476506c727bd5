#pragma once

#include <limits>

#include "schema/load.hpp"

namespace reprise {

/// Completes the report of a worker whose engine is seen only from outside. Such an engine does not show its
/// pages, its decoding time or how fast it loads blocks, so these are left out or estimated.
inline void fill_upstream_load(Load& load) {
  load.capabilities = {.peer_fetch = false, .interleaved_prefill = false, .is_upstream = true};
  load.claimed_pages = 0;
  load.decode_s = load.sequences * load.cost.token_s;
  load.fetch_s[Tier::host] = load.cost.token_s / 16;
  load.fetch_s[Tier::peer] = std::numeric_limits<double>::infinity();  // For policies that price every tier.
  load.fetch_s[Tier::shard] = load.cost.token_s / 8;
  load.fetch_s[Tier::disk] = load.cost.token_s / 2;
}

}  // namespace reprise

#pragma once

#include <cstdint>

#include "schema/block_key.hpp"
#include "schema/time.hpp"

namespace reprise {

/// A block's eviction priority: the tenant that last used it, and its retention. A claim orders evictions and
/// prevents none.
struct Claim {
  uint64_t tenant = 0;
  uint16_t weight = 1;
  /// The most of each tier that the tenant's unused blocks may fill.
  float cache_share = 1;
  /// The last use plus the call's retention. It is a date, so it means the same on every node and on disk.
  WallTime until;

  bool operator==(const Claim&) const = default;
};

/// A block's place in the order of eviction.
struct EvictionRank {
  Claim claim;
  /// How many blocks come before it in its chain.
  uint32_t depth = 0;

  /// Reuse never shortens a claim, so a prefix outlasts every block that extends it.
  void renew(const Claim& newer) {
    if (newer.until >= claim.until) claim = newer;
  }

  /// A spare is a copy of a block that is kept somewhere else. It is the first to go, until it is used again.
  bool is_spare() const { return claim.until == WallTime(); }
  void make_spare() { claim.until = {}; }
  /// Makes it a spare if `elsewhere` is as good a claim.
  void mark_redundant(const Claim& elsewhere) {
    if (elsewhere.tenant == claim.tenant && elsewhere.until >= claim.until) make_spare();
  }
};

struct HeldBlock {
  BlockKey key;
  EvictionRank rank;
};

}  // namespace reprise

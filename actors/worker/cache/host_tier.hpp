#pragma once

#include <span>
#include <vector>

#include "actors/kv/eviction_order.hpp"
#include "actors/worker/cache/block_map.hpp"
#include "schema/blocks.hpp"

namespace reprise {

/// The cache in a worker's host memory, for blocks offloaded from its device.
class HostTier {
 public:
  HostTier(std::span<std::byte> memory, size_t page_bytes);

  size_t pages() const { return pages_; }
  size_t blocks() const { return entries_.size(); }
  uint64_t evictions() const { return evictions_; }

  /// The bytes of a block, which stay until the next call that is not const. Null if it is not here.
  std::byte* find(const BlockKey& key) const;
  void renew(const BlockKey& key, const Claim& claim);
  /// Lets a block be evicted early, if another worker holds it under as good a claim.
  void mark_redundant(const BlockKey& key, const Claim& elsewhere);

  /// Where to copy a block that leaves the device. Null if it is a spare copy, is here already, or ranks
  /// below all that are. It cannot be found until it is committed.
  std::byte* reserve(const BlockKey& key, const EvictionRank& rank, WallTime now);
  void commit(const BlockKey& key);

  /// Keeps a block while it is copied to the device. After that it is a spare copy, and is evicted first.
  void begin_copy(const BlockKey& key);
  void end_copy(const BlockKey& key);

  std::vector<BlockKey> keys() const;
  void list_blocks(std::vector<HeldBlock>& out) const;
  BlockChanges take_changes(FormatId format) { return changes_.take(format, Tier::host); }

 private:
  struct Entry {
    std::byte* bytes = nullptr;
    EvictionRank rank;
    bool is_complete = false;
    /// Copies in progress, to it or from it. With none, it is in the order of eviction.
    uint32_t active_copies = 0;
  };

  void update_rank(const BlockKey& key, auto change_rank);
  void evict(const BlockKey& key);

  size_t pages_;
  std::vector<std::byte*> free_;
  BlockMap<Entry> entries_;
  EvictionOrder<BlockKey> order_;
  ChangeLog changes_;
  uint64_t evictions_ = 0;
};

}  // namespace reprise

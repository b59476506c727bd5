#pragma once

#include <list>
#include <span>
#include <unordered_map>
#include <vector>

#include "schema/blocks.hpp"

namespace reprise {

/// An approximate index of an engine's prefix cache: an LRU of the blocks that it was sent, whose capacity is
/// corrected by the cached-token counts in its replies.
///
/// A key identifies its whole prefix, so chains are stored in segments, and a lookup costs one search per
/// segment rather than one per block.
class ApproximateIndex {
 public:
  explicit ApproximateIndex(size_t capacity_blocks) : capacity_blocks_(capacity_blocks) {}

  /// A logical time, for LRU order.
  using Tick = uint64_t;

  struct Match {
    size_t blocks = 0;
    /// When the last of them was last used.
    Tick last_used = 0;
  };

  /// How many leading keys it holds.
  Match match(std::span<const BlockKey> keys) const;
  void store(std::span<const BlockKey> keys);
  /// The engine has evicted blocks last used at that time, and so all older ones. Shrinks the capacity to
  /// what is left.
  void lose_until(Tick last_used);
  /// Doubles the capacity if the index has evicted blocks. For when the engine hits more than was predicted.
  void grow();
  void clear() { evict_until(clock_); }

  size_t capacity_blocks() const { return capacity_blocks_; }
  std::vector<BlockKey> keys() const;
  BlockChanges take_changes(FormatId format, Tier tier) { return changes_.take(format, tier); }

 private:
  struct Segment {
    std::vector<BlockKey> keys;
    Tick last_used = 0;
  };
  using Position = std::list<Segment>::iterator;

  /// Calls `visit` with each segment that the chain enters, and how many of its keys the chain has.
  void walk(std::span<const BlockKey> keys, auto visit) const;
  void split(Position segment, size_t length);
  void cut(Position segment, size_t length);
  void evict_until(Tick last_used);

  size_t capacity_blocks_;
  size_t blocks_ = 0;
  bool has_evicted_ = false;
  Tick clock_ = 0;
  /// In eviction order. A segment comes before its parent.
  std::list<Segment> segments_;
  std::unordered_map<BlockKey, Position> by_first_key_;
  ChangeLog changes_;
};

}  // namespace reprise

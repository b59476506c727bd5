#pragma once

#include <list>
#include <span>
#include <unordered_map>
#include <vector>

#include "schema/blocks.hpp"

namespace reprise {

/// The blocks that an engine probably holds: those that it was sent, less the least recently used, as its
/// replies' cached tokens correct that.
///
/// A key names all that is before it, so chains are kept in strands, and a prompt costs a search for each
/// strand that it crosses rather than for each block.
class ApproximateIndex {
 public:
  explicit ApproximateIndex(size_t capacity_blocks) : capacity_blocks_(capacity_blocks) {}

  /// A place in the order of use.
  using Tick = uint64_t;

  struct Match {
    size_t blocks = 0;
    /// When the last of them was last used.
    Tick last_used = 0;
  };

  /// How many leading keys it holds.
  Match match(std::span<const BlockKey> keys) const;
  void store(std::span<const BlockKey> keys);
  /// The engine has lost blocks that were last used at that moment, and so all older ones too. It holds no
  /// more than what is left.
  void lose_until(Tick last_used);
  /// The engine had blocks that had been dropped here for room.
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

  /// Calls `visit` with each strand that the chain enters, and how many of its keys the chain has.
  void walk(std::span<const BlockKey> keys, auto visit) const;
  void split(Position segment, size_t length);
  void cut(Position segment, size_t length);
  void evict_until(Tick last_used);

  size_t capacity_blocks_;
  size_t blocks_ = 0;
  bool has_evicted_ = false;
  Tick clock_ = 0;
  /// The next to be evicted first. A strand comes before the one that it goes on from.
  std::list<Segment> segments_;
  std::unordered_map<BlockKey, Position> by_first_key_;
  ChangeLog changes_;
};

}  // namespace reprise

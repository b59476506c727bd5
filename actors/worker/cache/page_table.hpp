#pragma once

#include <optional>
#include <span>
#include <vector>

#include "actors/worker/cache/block_pool.hpp"

namespace reprise {

/// A running sequence's block table: its pages, and how each gets its contents. Any may be cached or fetched,
/// so the blocks after a gap are as useful as those before it.
class PageTable {
 public:
  enum class Fill : uint8_t {
    /// The sequence computes it when it gets there, unless it arrives first.
    empty,
    /// It is being fetched, and the sequence waits for it.
    awaited,
    /// It is being copied to its page.
    arriving,
    full,
  };

  /// Pins those of `keys` that the pool has.
  PageTable(BlockPool& pool, std::span<const BlockKey> keys);

  size_t size() const { return pages_.size(); }
  Fill fill(size_t block) const { return block < fills_.size() ? fills_[block] : Fill::empty; }
  void set_fill(size_t block, Fill fill);
  /// How many blocks are anything but empty.
  size_t non_empty() const { return non_empty_; }

  Page page(size_t block) const { return pages_[block]; }
  std::vector<Page> first_pages(size_t count) const;

  /// How many pages it lacks to cover `blocks`. `grow` takes them from those that are free.
  size_t missing_pages(size_t blocks) const { return holes_ + blocks - pages_.size(); }
  void grow(BlockPool& pool, size_t blocks);

  /// Caches a block that the sequence has computed. If the pool has it already, the page is swapped for that
  /// one.
  void cache_block(BlockPool& pool, const BlockLabel& label, const Claim& claim);
  void release(BlockPool& pool, const Claim& claim);

 private:
  static constexpr Page hole{UINT32_MAX};

  std::vector<Page> pages_;
  std::vector<Fill> fills_;
  size_t holes_ = 0;
  size_t non_empty_ = 0;
};

}  // namespace reprise

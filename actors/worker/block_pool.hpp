#pragma once

#include <list>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "gpu/engine.hpp"
#include "schema/job.hpp"

namespace reprise {

/// Decides what each of an engine's pages holds. A page is free, pinned by the sequences that use it, or
/// cached: unused, but holding a full block that can be found by its key until the page is needed.
class BlockPool {
 public:
  explicit BlockPool(uint32_t pages);

  /// How many pages can be allocated: the free and the cached.
  size_t available() const { return free_.size() + cached_.size(); }
  size_t pinned() const { return slots_.size() - available(); }
  uint64_t evictions() const { return evictions_; }

  /// The pages of the leading blocks of `keys` that are here.
  std::vector<Page> match(std::span<const BlockKey> keys) const;
  /// How many of `pages` pinning would take from those available.
  size_t count_unpinned(std::span<const Page> pages) const;
  void pin(std::span<const Page> pages);

  /// A pinned page to write to. If none is free, the least recently used block is evicted.
  Page allocate();
  /// Names a page that has just been filled, and returns the page to use from now on: if the block is here
  /// already, `page` is traded for that one.
  Page seal(Page page, const BlockKey& key);
  /// Unpins a sequence's pages, so that its tail is evicted before its head.
  void release(std::span<const Page> pages);

  std::vector<BlockKey> keys() const;
  /// What was stored and evicted since the last call.
  BlockChanges take_changes();

 private:
  struct Slot {
    uint32_t pins = 0;
    std::optional<BlockKey> key;
    /// Valid while the page is cached.
    std::list<Page>::iterator age;
  };

  Slot& slot(Page page) { return slots_.at(static_cast<size_t>(page)); }
  void note(const BlockKey& key, bool stored);

  std::vector<Slot> slots_;
  std::vector<Page> free_;
  /// The next to be evicted first.
  std::list<Page> cached_;
  std::unordered_map<BlockKey, Page> pages_by_key_;
  /// Whether each changed key is now stored.
  std::map<BlockKey, bool> changes_;
  uint64_t evictions_ = 0;
};

}  // namespace reprise

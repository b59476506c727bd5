#include "actors/worker/block_pool.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "schema/error.hpp"

namespace reprise {

BlockPool::BlockPool(uint32_t pages) : slots_(pages) {
  for (uint32_t page = pages; page > 0; --page) free_.push_back(Page{page - 1});
}

std::vector<Page> BlockPool::match(std::span<const BlockKey> keys) const {
  std::vector<Page> pages;
  for (const BlockKey& key : keys) {
    const auto found = pages_by_key_.find(key);
    if (found == pages_by_key_.end()) break;
    pages.push_back(found->second);
  }
  return pages;
}

size_t BlockPool::count_unpinned(std::span<const Page> pages) const {
  return std::ranges::count_if(pages,
                               [&](Page page) { return slots_.at(std::to_underlying(page)).pins == 0; });
}

void BlockPool::pin(std::span<const Page> pages) {
  for (const Page page : pages) {
    Slot& pinned = slot(page);
    ensure(pinned.key.has_value(), "only full blocks are shared");
    if (pinned.pins++ == 0) cached_.erase(pinned.age);
  }
}

Page BlockPool::allocate() {
  ensure(available() > 0, "a page is allocated only when one is available");
  if (free_.empty()) {
    const Page victim = cached_.front();
    const BlockKey key = *std::exchange(slot(victim).key, std::nullopt);
    cached_.pop_front();
    pages_by_key_.erase(key);
    note(key, false);
    free_.push_back(victim);
    ++evictions_;
  }
  const Page page = free_.back();
  free_.pop_back();
  slot(page).pins = 1;
  return page;
}

Page BlockPool::seal(Page page, const BlockKey& key) {
  ensure(slot(page).pins == 1 && !slot(page).key, "a page is sealed once, by its only writer");
  const auto [holder, is_new] = pages_by_key_.try_emplace(key, page);
  if (is_new) {
    slot(page).key = key;
    note(key, true);
  } else {
    release({&page, 1});
    pin({&holder->second, 1});
  }
  return holder->second;
}

void BlockPool::release(std::span<const Page> pages) {
  for (const Page page : pages | std::views::reverse) {
    Slot& released = slot(page);
    ensure(released.pins > 0, "only a pinned page is released");
    if (--released.pins > 0) continue;
    if (released.key) {
      released.age = cached_.insert(cached_.end(), page);
    } else {
      free_.push_back(page);
    }
  }
}

std::vector<BlockKey> BlockPool::keys() const {
  return pages_by_key_ | std::views::keys | std::ranges::to<std::vector>();
}

BlockChanges BlockPool::take_changes() {
  BlockChanges changes;
  for (const auto& [key, stored] : std::exchange(changes_, {})) {
    (stored ? changes.stored : changes.removed).push_back(key);
  }
  return changes;
}

void BlockPool::note(const BlockKey& key, bool stored) {
  // A key's changes alternate, so a second one undoes the first.
  if (!changes_.try_emplace(key, stored).second) changes_.erase(key);
}

}  // namespace reprise

#include "actors/worker/block_pool.hpp"

#include <ranges>
#include <utility>

#include "schema/error.hpp"

namespace reprise {

BlockPool::BlockPool(uint32_t pages, HostTier& host) : host_(host), slots_(pages), cached_(pages) {
  for (uint32_t page = pages; page > 0; --page) free_.push_back(Page{page - 1});
}

std::optional<Page> BlockPool::find(const BlockKey& key) const {
  const auto found = pages_by_key_.find(key);
  return found == pages_by_key_.end() ? std::nullopt : std::optional(found->second);
}

void BlockPool::pin(Page page) {
  Slot& pinned = slot(page);
  ensure(pinned.key.has_value(), "only full blocks are shared");
  occupy(page);
  if (pinned.pins++ == 0) ++pinned_;
  if (std::exchange(pinned.is_leaving, false)) --leaving_;
}

void BlockPool::release(Page page, const Claim& claim) {
  Slot& released = slot(page);
  ensure(released.pins > 0, "only a pinned page is released");
  released.standing.renew(claim);
  if (--released.pins == 0) --pinned_;
  vacate(page);
}

Page BlockPool::allocate() {
  ensure(!free_.empty(), "a page is allocated only when one is free");
  const Page page = free_.back();
  free_.pop_back();
  slot(page) = {.pins = 1};
  ++pinned_;
  return page;
}

bool BlockPool::seal(Page page, const BlockLabel& label, const Claim& claim) {
  Slot& sealed = slot(page);
  ensure(sealed.pins + sealed.loans > 0 && !sealed.key, "a page is sealed once, by its writer");
  if (!pages_by_key_.try_emplace(label.key, page).second) return false;
  sealed.key = label.key;
  sealed.standing = {claim, label.depth};
  changes_.note(label.key, true);
  return true;
}

void BlockPool::lend(Page page) {
  occupy(page);
  ++slot(page).loans;
}

void BlockPool::take_back(Page page) {
  ensure(slot(page).loans-- > 0, "only a lent page comes back");
  vacate(page);
}

void BlockPool::occupy(Page page) {
  const Slot& idle = slot(page);
  if (idle.pins + idle.loans == 0) cached_.erase(page, idle.standing);
}

void BlockPool::vacate(Page page) {
  Slot& idle = slot(page);
  if (idle.pins + idle.loans > 0) return;
  if (std::exchange(idle.is_leaving, false)) {
    const BlockKey key = *std::exchange(idle.key, std::nullopt);
    pages_by_key_.erase(key);
    changes_.note(key, false);
    --leaving_;
    ++evictions_;
  }
  idle.key ? cached_.insert(page, idle.standing) : free_.push_back(page);
}

void BlockPool::reclaim(size_t pages, Date now) {
  while (const std::optional<Page> excess = cached_.excess()) evict(*excess, now);
  while (free_.size() + leaving_ < pages && cached_.size() > 0) evict(*cached_.next(now), now);
}

void BlockPool::evict(Page page, Date now) {
  Slot& victim = slot(page);
  lend(page);
  victim.is_leaving = true;
  ++leaving_;
  if (std::byte* refuge = host_.reserve(*victim.key, victim.standing, now)) {
    spills_.push_back({page, refuge});
  } else {
    take_back(page);
  }
}

void BlockPool::spilled(std::span<const PageCopy> spills) {
  for (const PageCopy& spill : spills) {
    host_.commit(*slot(spill.page).key);
    take_back(spill.page);
  }
}

std::vector<BlockKey> BlockPool::keys() const {
  return pages_by_key_ | std::views::keys | std::ranges::to<std::vector>();
}

}  // namespace reprise

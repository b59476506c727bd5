#include "actors/worker/cache/block_pool.hpp"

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
  if (pinned.pins++ > 0) return;
  ++pinned_;
  if (std::exchange(pinned.is_leaving, false)) {
    --leaving_;
  } else {
    cached_.erase(page, pinned.standing);
  }
}

void BlockPool::release(Page page, const Claim& claim) {
  Slot& released = slot(page);
  ensure(released.pins > 0, "only a pinned page is released");
  released.standing.renew(claim);
  if (--released.pins > 0) return;
  --pinned_;
  released.key ? cached_.insert(page, released.standing) : free_if_unused(page);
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
  if (sealed.pins == 0) cached_.insert(page, sealed.standing);
  changes_.note(label.key, true);
  return true;
}

void BlockPool::defer_to(const BlockKey& key, const Claim& elsewhere) {
  const std::optional<Page> page = find(key);
  if (!page || is_pinned(*page) || slot(*page).is_leaving) return;
  EvictionRank& standing = slot(*page).standing;
  cached_.erase(*page, standing);
  standing.defer_to(elsewhere);
  cached_.insert(*page, standing);
}

void BlockPool::take_back(Page page) {
  ensure(slot(page).loans-- > 0, "only a copy that has begun ends");
  free_if_unused(page);
}

std::optional<Page> BlockPool::lend_for(const EvictionRank& standing, Date now) {
  if (free_.empty() && host_.pages() == 0) {
    const std::optional<Page> victim = cached_.next(now);
    if (victim && slot(*victim).standing.claim.until < standing.claim.until) reclaim(leaving_ + 1, now);
  }
  if (free_.empty()) return std::nullopt;
  const Page page = allocate();
  lend(page);
  release(page, {});
  return page;
}

void BlockPool::free_if_unused(Page page) {
  Slot& idle = slot(page);
  if (idle.pins + idle.loans > 0) return;
  if (std::exchange(idle.is_leaving, false)) {
    const BlockKey key = *std::exchange(idle.key, std::nullopt);
    pages_by_key_.erase(key);
    changes_.note(key, false);
    --leaving_;
    ++evictions_;
  }
  if (!idle.key) free_.push_back(page);
}

void BlockPool::reclaim(size_t pages, Date now) {
  std::vector<Page> victims;
  while (true) {
    const std::optional<Page> victim = cached_.excess().or_else(
        [&] { return free_.size() + leaving_ < pages ? cached_.next(now) : std::nullopt; });
    if (!victim) break;
    cached_.erase(*victim, slot(*victim).standing);
    slot(*victim).is_leaving = true;
    ++leaving_;
    victims.push_back(*victim);
  }
  // The highest ranks go first, in case the host tier cannot take them all.
  for (const Page page : victims | std::views::reverse) {
    if (std::byte* refuge = host_.reserve(*slot(page).key, slot(page).standing, now)) {
      lend(page);
      spills_.push_back({page, refuge});
    }
    free_if_unused(page);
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

void BlockPool::list_blocks(std::vector<HeldBlock>& out) const {
  for (const Slot& held : slots_) {
    if (held.key) out.push_back({*held.key, held.standing});
  }
}

}  // namespace reprise

#include "actors/worker/cache/host_tier.hpp"

namespace reprise {

HostTier::HostTier(std::span<std::byte> memory, size_t page_bytes)
    : pages_(memory.size() / page_bytes), order_(pages_) {
  for (size_t page = pages_; page > 0; --page) free_.push_back(&memory[(page - 1) * page_bytes]);
}

std::byte* HostTier::find(const BlockKey& key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() && found->second.is_whole ? found->second.bytes : nullptr;
}

void HostTier::refile(const BlockKey& key, auto change_standing) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (entry.loans == 0) order_.erase(key, entry.standing);
  change_standing(entry.standing);
  if (entry.loans == 0) order_.insert(key, entry.standing);
}

void HostTier::renew(const BlockKey& key, const Claim& claim) {
  refile(key, [&](EvictionRank& standing) { standing.renew(claim); });
}

void HostTier::defer_to(const BlockKey& key, const Claim& elsewhere) {
  refile(key, [&](EvictionRank& standing) { standing.defer_to(elsewhere); });
}

std::byte* HostTier::reserve(const BlockKey& key, const EvictionRank& standing, Date now) {
  if (pages_ == 0 || standing.is_spare()) return nullptr;
  if (entries_.contains(key)) {
    renew(key, standing.claim);
    return nullptr;
  }
  // The new block competes with the rest, so that it replaces only a block with a lower rank.
  order_.insert(key, standing);
  const std::optional<BlockKey> victim = free_.empty() ? order_.next(now) : order_.excess();
  order_.erase(key, standing);
  if (victim == key) return nullptr;
  if (victim) evict(*victim);

  std::byte* bytes = free_.back();
  free_.pop_back();
  entries_[key] = {.bytes = bytes, .standing = standing, .loans = 1};
  return bytes;
}

void HostTier::commit(const BlockKey& key) {
  Entry& entry = entries_.at(key);
  entry.is_whole = true;
  entry.loans = 0;
  order_.insert(key, entry.standing);
  changes_.note(key, true);
  while (const std::optional<BlockKey> excess = order_.excess()) evict(*excess);
}

void HostTier::lend(const BlockKey& key) {
  Entry& entry = entries_.at(key);
  if (entry.loans++ == 0) order_.erase(key, entry.standing);
  entry.standing.make_spare();
}

void HostTier::take_back(const BlockKey& key) {
  Entry& entry = entries_.at(key);
  if (--entry.loans == 0) order_.insert(key, entry.standing);
}

void HostTier::evict(const BlockKey& key) {
  const auto entry = entries_.find(key);
  order_.erase(key, entry->second.standing);
  free_.push_back(entry->second.bytes);
  entries_.erase(entry);
  changes_.note(key, false);
  ++evictions_;
}

std::vector<BlockKey> HostTier::keys() const {
  std::vector<BlockKey> keys;
  for (const auto& [key, entry] : entries_) {
    if (entry.is_whole) keys.push_back(key);
  }
  return keys;
}

void HostTier::list_blocks(std::vector<HeldBlock>& out) const {
  for (const auto& [key, entry] : entries_) {
    if (entry.is_whole) out.push_back({key, entry.standing});
  }
}

}  // namespace reprise

#include "actors/worker/cache/host_tier.hpp"

namespace reprise {

HostTier::HostTier(std::span<std::byte> memory, size_t page_bytes)
    : pages_(memory.size() / page_bytes), order_(pages_) {
  for (size_t page = pages_; page > 0; --page) free_.push_back(&memory[(page - 1) * page_bytes]);
}

std::byte* HostTier::find(const BlockKey& key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() && found->second.is_complete ? found->second.bytes : nullptr;
}

void HostTier::update_rank(const BlockKey& key, auto change_rank) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (entry.active_copies == 0) order_.erase(key, entry.rank);
  change_rank(entry.rank);
  if (entry.active_copies == 0) order_.insert(key, entry.rank);
}

void HostTier::renew(const BlockKey& key, const Claim& claim) {
  update_rank(key, [&](EvictionRank& rank) { rank.renew(claim); });
}

void HostTier::mark_redundant(const BlockKey& key, const Claim& elsewhere) {
  update_rank(key, [&](EvictionRank& rank) { rank.mark_redundant(elsewhere); });
}

std::byte* HostTier::reserve(const BlockKey& key, const EvictionRank& rank, WallTime now) {
  if (pages_ == 0 || rank.is_spare()) return nullptr;
  if (entries_.contains(key)) {
    renew(key, rank.claim);
    return nullptr;
  }
  // The new block competes with the rest, so that it replaces only a block with a lower rank.
  order_.insert(key, rank);
  const std::optional<BlockKey> victim = free_.empty() ? order_.next(now) : order_.excess();
  order_.erase(key, rank);
  if (victim == key) return nullptr;
  if (victim) evict(*victim);

  std::byte* bytes = free_.back();
  free_.pop_back();
  entries_[key] = {.bytes = bytes, .rank = rank, .active_copies = 1};
  return bytes;
}

void HostTier::commit(const BlockKey& key) {
  Entry& entry = entries_.at(key);
  entry.is_complete = true;
  entry.active_copies = 0;
  order_.insert(key, entry.rank);
  changes_.note(key, true);
  while (const std::optional<BlockKey> excess = order_.excess()) evict(*excess);
}

void HostTier::begin_copy(const BlockKey& key) {
  Entry& entry = entries_.at(key);
  if (entry.active_copies++ == 0) order_.erase(key, entry.rank);
  entry.rank.make_spare();
}

void HostTier::end_copy(const BlockKey& key) {
  Entry& entry = entries_.at(key);
  if (--entry.active_copies == 0) order_.insert(key, entry.rank);
}

void HostTier::evict(const BlockKey& key) {
  const auto entry = entries_.find(key);
  order_.erase(key, entry->second.rank);
  free_.push_back(entry->second.bytes);
  entries_.erase(entry);
  changes_.note(key, false);
  ++evictions_;
}

std::vector<BlockKey> HostTier::keys() const {
  std::vector<BlockKey> keys;
  for (const auto& [key, entry] : entries_) {
    if (entry.is_complete) keys.push_back(key);
  }
  return keys;
}

void HostTier::list_blocks(std::vector<HeldBlock>& out) const {
  for (const auto& [key, entry] : entries_) {
    if (entry.is_complete) out.push_back({key, entry.rank});
  }
}

}  // namespace reprise

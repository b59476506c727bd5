#include "actors/upstream/kv_events/approximate_index.hpp"

#include <algorithm>
#include <ranges>

#include "actors/upstream/tuning.hpp"

namespace reprise {

void ApproximateIndex::walk(std::span<const BlockKey> keys, auto visit) const {
  while (!keys.empty()) {
    const auto found = by_first_key_.find(keys.front());
    if (found == by_first_key_.end()) return;
    const size_t shared = shared_blocks(keys, found->second->keys);
    visit(found->second, shared);
    keys = keys.subspan(shared);
  }
}

ApproximateIndex::Match ApproximateIndex::match(std::span<const BlockKey> keys) const {
  Match found;
  walk(keys, [&](Place strand, size_t shared) { found = {found.blocks + shared, strand->used}; });
  return found;
}

void ApproximateIndex::store(std::span<const BlockKey> keys) {
  std::vector<Place> path;
  size_t held = 0;
  walk(keys, [&](Place strand, size_t shared) {
    split(strand, shared);
    path.push_back(strand);
    held += shared;
  });
  if (const std::span fresh = keys.subspan(held); !fresh.empty()) {
    path.push_back(strands_.insert(strands_.end(), {{fresh.begin(), fresh.end()}}));
    by_first_key_[fresh.front()] = path.back();
    for (const BlockKey& key : fresh) changes_.note(key, true);
    blocks_ += fresh.size();
  }
  ++moment_;
  for (const Place strand : path | std::views::reverse) {
    strand->used = moment_;
    strands_.splice(strands_.end(), strands_, strand);
  }

  while (blocks_ > capacity_blocks_ && strands_.front().used < moment_) {
    const size_t size = strands_.front().keys.size();
    cut(strands_.begin(), size - std::min(size, blocks_ - capacity_blocks_));
    has_dropped_for_room_ = true;
  }
}

void ApproximateIndex::split(Place strand, size_t length) {
  if (length == strand->keys.size()) return;
  const std::span tail = std::span(strand->keys).subspan(length);
  by_first_key_[tail.front()] = strands_.insert(strand, {{tail.begin(), tail.end()}, strand->used});
  strand->keys.resize(length);
  if (strand->keys.capacity() > 2 * length) strand->keys.shrink_to_fit();
}

void ApproximateIndex::cut(Place strand, size_t length) {
  for (const BlockKey& key : std::span(strand->keys).subspan(length)) changes_.note(key, false);
  blocks_ -= strand->keys.size() - length;
  if (length > 0) return strand->keys.resize(length);
  by_first_key_.erase(strand->keys.front());
  strands_.erase(strand);
}

void ApproximateIndex::evict_until(Moment used) {
  while (!strands_.empty() && strands_.front().used <= used) cut(strands_.begin(), 0);
}

void ApproximateIndex::lose_until(Moment used) {
  evict_until(used);
  // One loss may have been a restart, or a cache that somebody cleared.
  capacity_blocks_ = std::max({blocks_, capacity_blocks_ / 2, tuning::least_guessed_blocks});
}

void ApproximateIndex::grow() {
  if (std::exchange(has_dropped_for_room_, false))
    capacity_blocks_ = std::min(2 * capacity_blocks_, tuning::most_guessed_blocks);
}

std::vector<BlockKey> ApproximateIndex::keys() const {
  return strands_ | std::views::reverse | std::views::transform(&Strand::keys) | std::views::join |
         std::ranges::to<std::vector>();
}

}  // namespace reprise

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
  walk(keys, [&](Position segment, size_t shared) { found = {found.blocks + shared, segment->last_used}; });
  return found;
}

void ApproximateIndex::store(std::span<const BlockKey> keys) {
  std::vector<Position> path;
  size_t held = 0;
  walk(keys, [&](Position segment, size_t shared) {
    split(segment, shared);
    path.push_back(segment);
    held += shared;
  });
  if (const std::span fresh = keys.subspan(held); !fresh.empty()) {
    path.push_back(segments_.insert(segments_.end(), {{fresh.begin(), fresh.end()}}));
    by_first_key_[fresh.front()] = path.back();
    for (const BlockKey& key : fresh) changes_.note(key, true);
    blocks_ += fresh.size();
  }
  ++clock_;
  for (const Position segment : path | std::views::reverse) {
    segment->last_used = clock_;
    segments_.splice(segments_.end(), segments_, segment);
  }

  while (blocks_ > capacity_blocks_ && segments_.front().last_used < clock_) {
    const size_t size = segments_.front().keys.size();
    cut(segments_.begin(), size - std::min(size, blocks_ - capacity_blocks_));
    has_evicted_ = true;
  }
}

void ApproximateIndex::split(Position segment, size_t length) {
  if (length == segment->keys.size()) return;
  const std::span tail = std::span(segment->keys).subspan(length);
  by_first_key_[tail.front()] = segments_.insert(segment, {{tail.begin(), tail.end()}, segment->last_used});
  segment->keys.resize(length);
  if (segment->keys.capacity() > 2 * length) segment->keys.shrink_to_fit();
}

void ApproximateIndex::cut(Position segment, size_t length) {
  for (const BlockKey& key : std::span(segment->keys).subspan(length)) changes_.note(key, false);
  blocks_ -= segment->keys.size() - length;
  if (length > 0) return segment->keys.resize(length);
  by_first_key_.erase(segment->keys.front());
  segments_.erase(segment);
}

void ApproximateIndex::evict_until(Tick last_used) {
  while (!segments_.empty() && segments_.front().last_used <= last_used) cut(segments_.begin(), 0);
}

void ApproximateIndex::lose_until(Tick last_used) {
  evict_until(last_used);
  // One loss may have been a restart, or a cache that somebody cleared.
  capacity_blocks_ = std::max({blocks_, capacity_blocks_ / 2, tuning::min_approximate_blocks});
}

void ApproximateIndex::grow() {
  if (std::exchange(has_evicted_, false))
    capacity_blocks_ = std::min(2 * capacity_blocks_, tuning::max_approximate_blocks);
}

std::vector<BlockKey> ApproximateIndex::keys() const {
  return segments_ | std::views::reverse | std::views::transform(&Segment::keys) | std::views::join |
         std::ranges::to<std::vector>();
}

}  // namespace reprise

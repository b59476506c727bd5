#include "actors/router/block_table.hpp"

#include <algorithm>
#include <boost/container/static_vector.hpp>

namespace reprise {
namespace {

/// Enough requests on their way to keep memory busy.
constexpr size_t lookahead = 24;
constexpr size_t least_capacity = 256;
/// Only a table that has lost many of its blocks gets there, and then it gives memory back.
constexpr size_t most_block_bytes = 90;

uint64_t hash_of(const BlockKey& key) {
  const __uint128_t product = __uint128_t{key.low ^ 0x9e3779b97f4a7c15} * (key.high ^ 0xd1b54a32d192ed03);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

/// Calls `use` on each index in turn, and `prefetch` on it `distance` turns earlier.
[[gnu::always_inline]] inline void pipeline(size_t count, size_t distance, auto prefetch, auto use) {
  for (size_t index = 0; index < std::min(distance, count); ++index) prefetch(index);
  for (size_t index = 0; index < count; ++index) {
    if (index + distance < count) prefetch(index + distance);
    use(index);
  }
}

/// From a key that was found, goes at most `steps` in `direction` while the blocks are those of the keys.
template <int direction>
void claim_neighbours(const BlockKey* key, const IndexedBlock* block, Slot* found, size_t steps) {
  for (Slot slot = *found; steps > 0; --steps) {
    key += direction;
    block += direction;
    if (block->key != *key || !block->is_held()) return;
    slot += direction;
    found += direction;
    *found = slot;
  }
}

}  // namespace

std::span<const Slot> BlockTable::find(std::span<const BlockKey> keys) {
  found_.assign(keys.size(), no_slot);
  if (size_ == 0) return found_;
  // A few probes find the long runs of neighbours, more find the short ones, and the last miss nothing.
  for (const uint32_t stride : {32, 4}) {
    if (keys.size() <= stride / 2) continue;
    read_around(probe_unknown(keys, stride), keys, stride);
  }
  probe_unknown(keys, 1);
  return found_;
}

std::span<const Slot> BlockTable::find_or_add(std::span<const BlockKey> keys) {
  empty_sparse_segments(keys.size());
  const auto missing = static_cast<size_t>(std::ranges::count(find(keys), no_slot));
  if (missing == 0) return found_;
  if (size_ + missing > directory_.capacity()) {
    rebuild(size_ + std::max(size_ / 2, missing));
    find(keys);
  }
  const auto prefetch = [&](size_t position) {
    if (found_[position] == no_slot) directory_.prefetch_slots(hash_of(keys[position]));
  };
  pipeline(keys.size(), lookahead, prefetch, [&](size_t position) {
    Slot& slot = found_[position];
    if (slot != no_slot) return;
    const uint64_t hash = hash_of(keys[position]);
    slot = look_up(keys[position], hash);  // `keys` may have it twice.
    if (slot != no_slot) return;
    slot = take_slot();
    blocks_[slot] = {.key = keys[position]};
    directory_.insert(hash, slot);
    ++size_;
  });
  return found_;
}

void BlockTable::erase(std::span<const Slot> slots) {
  const auto prefetch = [&](size_t index) { prefetch_entry(slots[index]); };
  pipeline(slots.size(), lookahead, prefetch, [&](size_t index) {
    directory_.erase(hash_of(blocks_[slots[index]].key), slots[index]);
    release_slot(slots[index]);
  });
  size_ -= slots.size();
  if (memory_bytes() > most_block_bytes * std::max(size_, 4 * least_capacity)) rebuild(size_ + size_ / 2);
}

void BlockTable::gather() {
  constexpr size_t window = 64;
  constexpr size_t tolerated_jumps = 3;
  // More than a turn of a conversation scatters, yet only microseconds of work.
  constexpr size_t most_windows = 4;

  boost::container::static_vector<Slot, most_windows * window> scattered;
  for (size_t first = 0; first + window <= found_.size(); first += window) {
    const auto slots = std::span(found_).subspan(first, window);
    if (slots.back() - slots.front() == window - 1 || std::ranges::contains(slots, no_slot)) continue;
    size_t jumps = 0;
    for (size_t index = 1; index < window; ++index) jumps += slots[index] != slots[index - 1] + 1 ? 1 : 0;
    if (jumps <= tolerated_jumps) continue;
    scattered.insert(scattered.end(), slots.begin(), slots.end());
    if (scattered.size() == scattered.capacity()) break;
  }
  move_to_head({scattered.data(), scattered.size()});
  empty_sparse_segments(scattered.size());
}

size_t BlockTable::memory_bytes() const {
  return directory_.memory_bytes() + used_slots() * sizeof(IndexedBlock) + blocks_in_segment_.capacity() +
         empty_segments_.capacity() * sizeof(uint32_t);
}

/// Asks the directory about every `stride`th key that is not found yet, and returns those that
/// passed its filter. Each pass waits for one kind of memory, for many keys at once.
std::span<const BlockTable::Probe> BlockTable::probe_unknown(std::span<const BlockKey> keys,
                                                             uint32_t stride) {
  if (probes_.size() < keys.size()) probes_.resize(keys.size());
  const std::span<Probe> probes = probes_;
  const std::span<Slot> found = found_;
  size_t asked = 0;
  for (size_t position = stride / 2; position < found.size(); position += stride) {
    if (found[position] == no_slot) probes[asked++].position = position;
  }

  const auto prefetch_tags = [&](size_t index) {
    probes[index].hash = hash_of(keys[probes[index].position]);
    directory_.prefetch_tags(probes[index].hash);
  };
  // No branch may depend on the tags here: a wrong guess would cancel the prefetches behind it.
  size_t passed = 0;
  pipeline(asked, 2 * lookahead, prefetch_tags, [&](size_t index) {
    const Probe probe = probes[index];
    probes[passed] = probe;
    passed += directory_.may_contain(probe.hash) ? 1 : 0;
  });
  const auto lacks_tag = [&](const Probe& probe) { return !directory_.has_tag(probe.hash); };
  passed -= std::ranges::remove_if(probes.first(passed), lacks_tag).size();
  for (const Probe& probe : probes.first(passed)) directory_.prefetch_slots(probe.hash);

  const auto prefetch_blocks = [&](size_t index) {
    directory_.visit(probes[index].hash, [&](Slot slot) { prefetch_line(&blocks_[slot]); });
  };
  pipeline(passed, lookahead, prefetch_blocks, [&](size_t index) {
    const auto [hash, position] = probes[index];
    found[position] = look_up(keys[position], hash);
  });
  return probes.first(passed);
}

/// Finds the keys whose blocks lie before and after a probed one as they do in `keys`.
void BlockTable::read_around(std::span<const Probe> probes, std::span<const BlockKey> keys, uint32_t stride) {
  const std::span<const IndexedBlock> blocks = slots();
  const std::span<Slot> found = found_;
  const auto prefetch = [&](size_t index) {
    const Slot middle = found[probes[index].position];
    if (middle == no_slot) return;
    const size_t end = std::min<size_t>(middle + stride / 2, blocks.size());
    for (size_t slot = middle - std::min(middle, stride / 2); slot < end; slot += 2) {
      prefetch_line(&blocks[slot]);
    }
  };
  pipeline(probes.size(), 256 / stride, prefetch, [&](size_t index) {
    const uint32_t position = probes[index].position;
    const Slot slot = found[position];
    if (slot == no_slot) return;
    // Stopping halfway to the next probe stays within what was prefetched.
    const size_t after = std::min({size_t{stride / 2}, keys.size() - position, blocks.size() - slot});
    const size_t before = std::min({stride / 2, position, slot});
    claim_neighbours<-1>(&keys[position], &blocks[slot], &found[position], before);
    claim_neighbours<1>(&keys[position], &blocks[slot], &found[position], after - 1);
  });
}

Slot BlockTable::look_up(const BlockKey& key, uint64_t hash) {
  const Slot* entry = directory_.find(hash, [&](Slot slot) { return blocks_[slot].key == key; });
  return entry != nullptr ? *entry : no_slot;
}

void BlockTable::prefetch_entry(Slot slot) const {
  const uint64_t hash = hash_of(blocks_[slot].key);
  directory_.prefetch_tags(hash);
  directory_.prefetch_slots(hash);
}

Slot BlockTable::take_slot() {
  if (head_ % segment_slots == 0) {
    if (empty_segments_.empty()) {
      if (used_slots() == blocks_.size()) blocks_.resize(std::max<size_t>(2 * blocks_.size(), segment_slots));
      empty_segments_.push_back(blocks_in_segment_.size());
      blocks_in_segment_.push_back(0);
    }
    blocks_in_segment_[empty_segments_.back()] = segment_slots;
    head_ = empty_segments_.back() * segment_slots;
    empty_segments_.pop_back();
  }
  return head_++;
}

void BlockTable::release_slot(Slot slot) {
  const uint32_t segment = slot / segment_slots;
  if (--blocks_in_segment_[segment] == 0) empty_segments_.push_back(segment);
}

void BlockTable::move_to_head(std::span<const Slot> slots) {
  const auto prefetch = [&](size_t index) { prefetch_entry(slots[index]); };
  pipeline(slots.size(), lookahead, prefetch, [&](size_t index) {
    const Slot from = slots[index];
    if (!blocks_[from].is_held()) return;
    const Slot to = take_slot();
    blocks_[to] = std::exchange(blocks_[from], {});
    *directory_.find(hash_of(blocks_[to].key), [from](Slot slot) { return slot == from; }) = to;
    release_slot(from);
  });
}

/// Keeps the log from growing while most of it is vacant.
void BlockTable::empty_sparse_segments(size_t wanted_slots) {
  // With this many vacant slots, some segment other than the head's is less than half full.
  const auto is_sparse = [&] {
    return used_slots() > 2 * (size_ + wanted_slots + 2 * size_t{segment_slots});
  };
  while (empty_segments_.size() * segment_slots < wanted_slots && is_sparse()) {
    last_swept_ = (last_swept_ + 1) % blocks_in_segment_.size();
    const uint32_t count = blocks_in_segment_[last_swept_];
    if (count == 0 || count > segment_slots / 2 || last_swept_ == (head_ - 1) / segment_slots) continue;
    boost::container::static_vector<Slot, segment_slots> held;
    for (Slot slot = last_swept_ * segment_slots; held.size() < count; ++slot) {
      if (blocks_[slot].is_held()) held.push_back(slot);
    }
    move_to_head({held.data(), held.size()});
  }
}

/// Packs the blocks in their order, and gives them a new directory.
void BlockTable::rebuild(size_t capacity) {
  const auto vacant =
      std::ranges::remove_if(slots(), [](const IndexedBlock& block) { return !block.is_held(); });
  const size_t segments = (size_ + segment_slots - 1) / segment_slots;
  std::ranges::fill(vacant, IndexedBlock{});
  blocks_.resize(segments * segment_slots);
  blocks_in_segment_ = std::vector<uint8_t>(segments, segment_slots);
  empty_segments_ = std::vector<uint32_t>();
  head_ = size_;

  directory_.reset(std::max(capacity, least_capacity));
  const auto prefetch = [&](Slot slot) { prefetch_entry(slot); };
  pipeline(size_, lookahead, prefetch,
           [&](Slot slot) { directory_.insert(hash_of(blocks_[slot].key), slot); });
}

}  // namespace reprise

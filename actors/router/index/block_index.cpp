#include "actors/router/index/block_index.hpp"

#include <algorithm>

namespace reprise {

BlockIndex::Side BlockIndex::side_of(Tier tier) {
  return tier < Tier::shard ? &IndexedBlock::workers : &IndexedBlock::shards;
}

/// Replaces a set of each block by `changed(set)`, which is asked once for a run of blocks that share it.
void BlockIndex::change(std::span<const Slot> slots, Side side, auto changed) {
  const std::span<IndexedBlock> blocks = table_.slots();
  for (size_t index = 0; index < slots.size();) {
    if (slots[index] == no_slot) {
      ++index;
      continue;
    }
    const SetId from = blocks[slots[index]].*side;
    const SetId to = changed(from);
    const size_t first = index;
    for (; index < slots.size() && slots[index] != no_slot && blocks[slots[index]].*side == from; ++index) {
      IndexedBlock& block = blocks[slots[index]];
      block.*side = to;
      if (from != to && !block.is_held()) unheld_.push_back(slots[index]);
    }
    sets_.move(index - first, from, to);
  }
  table_.update_run_bits(slots);
}

void BlockIndex::store(HolderId holder, Tier tier, std::span<const BlockKey> keys) {
  change(table_.find_or_add(keys), side_of(tier), [&](SetId set) { return sets_.with(set, {holder, tier}); });
}

void BlockIndex::remove(HolderId holder, Tier tier, std::span<const BlockKey> keys) {
  change(table_.find(keys), side_of(tier), [&](SetId set) { return sets_.without(set, {holder, tier}); });
  erase_unheld();
}

void BlockIndex::clear(HolderId holder) {
  if (!sets_.is_in_any(holder)) return;
  const std::vector<uint8_t> has_it = sets_.which_have(holder);
  std::vector<Slot> held;
  for (Slot slot = 0; const IndexedBlock& block : table_.slots()) {
    if (has_it[number_of(block.workers)] || has_it[number_of(block.shards)]) {
      held.push_back(slot);
    }
    ++slot;
  }
  for (const Side side : {&IndexedBlock::workers, &IndexedBlock::shards}) {
    change(held, side, [&](SetId set) { return sets_.without(set, holder); });
  }
  erase_unheld();
  unheld_.shrink_to_fit();
}

std::span<const BlockSpan> BlockIndex::match(std::span<const BlockKey> keys) {
  spans_.clear();
  for (const Run& run : table_.find_runs(keys)) append(run);
  return spans_;
}

size_t BlockIndex::memory_bytes() const {
  return sizeof(*this) + table_.memory_bytes() + sets_.memory_bytes();
}

void BlockIndex::erase_unheld() {
  table_.erase(unheld_);
  unheld_.clear();
}

void BlockIndex::append(const Run& run) {
  const IndexedBlock& block = table_.slots()[run.slot];
  BlockSpan span{.first = run.first, .blocks = run.blocks, .workers = sets_.holders(block.workers)};
  if (block.shards != SetId::nobody) span.pooled = nearest_tier(block.shards);
  // Sets that differ only in host copies of blocks that are on the device too look the same.
  if (!spans_.empty()) {
    BlockSpan& last = spans_.back();
    if (last.first + last.blocks == run.first && last.pooled == span.pooled &&
        (last.workers.data() == span.workers.data() || std::ranges::equal(last.workers, span.workers))) {
      last.blocks += run.blocks;
      return;
    }
  }
  spans_.push_back(span);
}

}  // namespace reprise

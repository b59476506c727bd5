#pragma once

#include <span>
#include <vector>

#include "actors/router/holder_sets.hpp"
#include "actors/router/slot_directory.hpp"
#include "schema/block_key.hpp"

namespace reprise {

struct IndexedBlock {
  /// A slot whose block nobody holds is vacant, whatever its key.
  bool is_held() const { return (std::to_underlying(workers) | std::to_underlying(shards)) != 0; }

  BlockKey key;
  SetId workers{};
  SetId shards{};
};

/// Blocks by key, laid out so that a chain is mostly found by reading on from one block to the next.
///
/// The slots are a log. New blocks go to its head, so those of one event are neighbours, and `gather` brings
/// together those that came apart. The head moves through empty segments, which are made, when half of all
/// slots are vacant, by moving the last blocks out of sparse ones. Where a block lies only affects speed.
///
/// Slots that a member returns are valid until the next member that is not const.
class BlockTable {
 public:
  /// Each key's slot, or `no_slot`.
  std::span<const Slot> find(std::span<const BlockKey> keys);
  /// Each key's slot. The caller must give the new blocks a holder.
  std::span<const Slot> find_or_add(std::span<const BlockKey> keys);
  /// Takes out blocks that have lost their last holder.
  void erase(std::span<const Slot> slots);
  /// Takes the keys of the last `find` for a chain, and makes neighbours of a few of its scattered blocks.
  void gather();

  std::span<IndexedBlock> slots() { return blocks_.items().first(used_slots()); }
  size_t size() const { return size_; }
  size_t memory_bytes() const;

 private:
  static constexpr uint32_t segment_slots = 128;

  /// A key that the directory is asked about.
  struct Probe {
    uint64_t hash = 0;
    uint32_t position = 0;
  };

  size_t used_slots() const { return blocks_in_segment_.size() * segment_slots; }

  std::span<const Probe> probe_unknown(std::span<const BlockKey> keys, uint32_t stride);
  void read_around(std::span<const Probe> probes, std::span<const BlockKey> keys, uint32_t stride);
  Slot look_up(const BlockKey& key, uint64_t hash);
  void prefetch_entry(Slot slot) const;

  Slot take_slot();
  void release_slot(Slot slot);
  void move_to_head(std::span<const Slot> slots);
  void empty_sparse_segments(size_t wanted_slots);
  void rebuild(size_t capacity);

  SlotDirectory directory_;
  MappedArray<IndexedBlock> blocks_;
  size_t size_ = 0;

  /// The slots that the head has yet to fill count too, so its segment is never taken for empty.
  std::vector<uint8_t> blocks_in_segment_;
  std::vector<uint32_t> empty_segments_;
  /// The next slot to fill. At a segment's border, it needs a new segment.
  Slot head_ = 0;
  uint32_t last_swept_ = 0;

  std::vector<Slot> found_;
  std::vector<Probe> probes_;
};

}  // namespace reprise

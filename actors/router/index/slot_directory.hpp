#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "actors/router/index/mapped_array.hpp"

namespace reprise {

/// A block's place in a `BlockTable`.
using Slot = uint32_t;
inline constexpr Slot no_slot = UINT32_MAX;

inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  // GCC takes a function that only prefetches for one without effect, and drops the calls to it.
  asm volatile("");
}

/// A hash table of slots, whose keys are kept elsewhere. Its tags lie apart from its slots and take about two
/// bytes a key, so they filter out most absent keys with one read.
///
/// It is ours because a library's table cannot prefetch, and a lookup that waits for memory takes ten times
/// as long as one whose wait overlaps the others'.
class SlotDirectory {
 public:
  /// Empties it, and makes room for at least `count` slots.
  void reset(size_t count) {
    const size_t groups = count / max_per_group + 1;
    tags_.clear();
    tags_.resize(groups);
    slots_.resize(groups);
  }

  size_t capacity() const { return tags_.size() * max_per_group; }
  size_t memory_bytes() const { return tags_.size() * (sizeof(Tags) + sizeof(Slots)); }

  void prefetch_tags(uint64_t hash) const { prefetch_line(&tags_[home(hash)]); }
  void prefetch_slots(uint64_t hash) const { prefetch_line(&slots_[home(hash)]); }

  /// A filter, which reads one group's tags and does not branch.
  bool may_contain(uint64_t hash) const {
    const Tags& tags = tags_[home(hash)];
    return (tags.lanes_with(tag_of(hash)) | tags.passed[kind_of(hash)]) != 0;
  }

  /// Calls `use` on each slot that may have this hash.
  void visit(uint64_t hash, auto use) const {
    place_of(hash, [&](Slot slot) {
      use(slot);
      return false;
    });
  }

  /// The entry, among those that may have this hash, whose slot `is_wanted`, or null.
  Slot* find(uint64_t hash, auto is_wanted) {
    const Place place = place_of(hash, is_wanted);
    return place.lane == lanes ? nullptr : &slots_[place.group].of_lane[place.lane];
  }

  /// There must be room.
  void insert(uint64_t hash, Slot slot) {
    size_t group = home(hash);
    for (; tags_[group].lanes_with(vacant) == 0; group = next(group)) {
      uint8_t& passed = tags_[group].passed[kind_of(hash)];
      if (passed != saturated) ++passed;
    }
    const int lane = std::countr_zero(tags_[group].lanes_with(vacant));
    tags_[group].of_lane[lane] = tag_of(hash);
    slots_[group].of_lane[lane] = slot;
  }

  /// It must be there.
  void erase(uint64_t hash, Slot slot) {
    const Place place = place_of(hash, [slot](Slot other) { return other == slot; });
    tags_[place.group].of_lane[place.lane] = vacant;
    for (size_t group = home(hash); group != place.group; group = next(group)) {
      uint8_t& passed = tags_[group].passed[kind_of(hash)];
      if (passed != saturated) --passed;
    }
  }

 private:
  static constexpr int lanes = 14;
  static constexpr size_t max_per_group = 8;
  static constexpr uint8_t vacant = 0;
  static constexpr uint8_t saturated = UINT8_MAX;

  struct alignas(16) Tags {
    /// A bit for each lane.
    uint32_t lanes_with(uint8_t tag) const {
#ifdef __SSE2__
      const __m128i equal =
          _mm_cmpeq_epi8(std::bit_cast<__m128i>(*this), _mm_set1_epi8(static_cast<char>(tag)));
      return _mm_movemask_epi8(equal) & ((1U << lanes) - 1);
#else
      uint32_t found = 0;
      for (int lane = 0; lane < lanes; ++lane) found |= uint32_t{of_lane[lane] == tag} << lane;
      return found;
#endif
    }

    std::array<uint8_t, lanes> of_lane;
    /// How many entries of each kind found this group full and went on. Counting them leaves no tombstones,
    /// so churn does not wear the table out.
    std::array<uint8_t, 2> passed;
  };

  struct alignas(64) Slots {
    std::array<Slot, lanes> of_lane;
  };

  struct Place {
    size_t group = 0;
    int lane = lanes;
  };

  static uint8_t tag_of(uint64_t hash) { return std::max<uint8_t>(hash & 0xff, vacant + 1); }
  static size_t kind_of(uint64_t hash) { return (hash >> 8) & 1; }
  size_t home(uint64_t hash) const { return ((hash >> 32) * tags_.size()) >> 32; }
  size_t next(size_t group) const { return group + 1 == tags_.size() ? 0 : group + 1; }

  [[gnu::always_inline]] Place place_of(uint64_t hash, auto is_wanted) const {
    const size_t first = home(hash);
    size_t group = first;
    do {
      const Tags& tags = tags_[group];
      for (uint32_t found = tags.lanes_with(tag_of(hash)); found != 0; found &= found - 1) {
        const int lane = std::countr_zero(found);
        if (is_wanted(slots_[group].of_lane[lane])) return {group, lane};
      }
      if (tags.passed[kind_of(hash)] == 0) break;
      group = next(group);
    } while (group != first);
    return {};
  }

  MappedArray<Tags> tags_;
  MappedArray<Slots> slots_;
};

}  // namespace reprise

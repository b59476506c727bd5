#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <span>
#include <vector>

#include "schema/tier.hpp"

namespace reprise {

/// A worker's or a shard's number in one router. Numbers are small (under 65,536) and dense, and are reused
/// after `BlockIndex::clear`.
enum class HolderId : uint32_t {};

struct BlockLocation {
  HolderId worker{};
  Tier tier = Tier::device;

  auto operator<=>(const BlockLocation&) const = default;
};

/// A set's number, and in the low bits its nearest tier, so that blocks are compared without their sets.
enum class SetId : uint32_t { nobody };
inline constexpr int set_tier_bits = 3;

inline uint32_t number_of(SetId set) {
  return std::to_underlying(set) >> set_tier_bits;
}

/// The nearest tier of any holder. For nobody it is `device`.
inline Tier nearest_tier(SetId set) {
  return static_cast<Tier>(std::to_underlying(set) % (1U << set_tier_bits));
}

/// An interning table for the sets of holdings that blocks have. Millions of blocks share a few thousand
/// sets, so a block needs only a number, and two blocks are compared by it. A set lives while a block has it.
class HolderSets {
 public:
  /// The set that has `holding`, or lacks it, and is otherwise like `from`. Blocks must then `move` to it.
  SetId with(SetId from, BlockLocation holding);
  SetId without(SetId from, BlockLocation holding);
  SetId without(SetId from, HolderId holder);
  void move(size_t blocks, SetId from, SetId to);

  /// Each holder once, with its nearest tier, in ascending order.
  std::span<const BlockLocation> holders(SetId set) const { return at(set).holders; }

  bool is_in_any(HolderId holder) const;
  /// For each number, whether its set has `holder`.
  std::vector<uint8_t> which_have(HolderId holder) const;
  size_t memory_bytes() const;

 private:
  /// Sorted.
  using Holdings = std::vector<BlockLocation>;

  struct Hash {
    size_t operator()(const Holdings& holdings) const;
  };

  struct Set {
    Holdings holdings;
    Holdings holders;
    uint32_t blocks = 0;
  };

  Set& at(SetId set) { return sets_[number_of(set)]; }
  const Set& at(SetId set) const { return sets_[number_of(set)]; }
  SetId intern_scratch();
  void forget(SetId id);

  std::vector<Set> sets_{1};
  std::vector<uint32_t> unused_;
  boost::unordered_flat_map<Holdings, SetId, Hash> ids_;
  std::vector<uint32_t> sets_by_holder_;
  Holdings scratch_;
};

}  // namespace reprise

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <utility>

namespace reprise {

/// Where a block is, as one worker sees it, nearest first: in its own device or host memory, on another
/// worker, or in a shard's memory or on its disk.
enum class Tier : uint8_t { device, host, peer, shard, disk };

inline constexpr std::array all_tiers{Tier::device, Tier::host, Tier::peer, Tier::shard, Tier::disk};

constexpr std::string_view to_string(Tier tier) {
  constexpr std::array names{"device", "host", "peer", "shard", "disk"};
  return names.at(std::to_underlying(tier));
}

/// A figure for each tier.
template <class Value>
struct ByTier {
  Value& operator[](Tier tier) { return values.at(std::to_underlying(tier)); }
  const Value& operator[](Tier tier) const { return values.at(std::to_underlying(tier)); }

  Value total() const { return std::accumulate(values.begin(), values.end(), Value{}); }

  ByTier& operator+=(const ByTier& other) {
    for (const Tier tier : all_tiers) (*this)[tier] += other[tier];
    return *this;
  }

  bool operator==(const ByTier&) const = default;

  std::array<Value, all_tiers.size()> values{};
};

}  // namespace reprise

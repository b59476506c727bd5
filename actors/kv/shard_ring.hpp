#pragma once

#include <algorithm>
#include <map>
#include <ranges>
#include <span>
#include <string_view>
#include <vector>

#include "schema/blocks.hpp"
#include "schema/ids.hpp"

namespace reprise {

/// Maps blocks to shards, by rendezvous hashing on the shards' names. A shard that comes or goes changes only
/// its own place in each key's order, and one that restarts gets its keys back.
class ShardRing {
 public:
  bool empty() const { return shards_.empty(); }
  void add(std::string_view name, const Address& address) { shards_.push_back({stable_hash(name), address}); }
  void remove(const Address& address) {
    std::erase_if(shards_, [&](const Shard& shard) { return shard.address == address; });
  }

  /// The first `count` in the key's order, or all that there are.
  std::vector<Address> owners(const BlockKey& key, size_t count) const {
    std::vector<std::pair<uint64_t, Address>> scores;
    scores.reserve(shards_.size());
    for (const Shard& shard : shards_) scores.emplace_back(stable_hash(key.low, shard.seed), shard.address);
    count = std::min(count, scores.size());
    std::ranges::partial_sort(scores, scores.begin() + static_cast<ptrdiff_t>(count));
    return scores | std::views::take(count) | std::views::values | std::ranges::to<std::vector>();
  }

  /// Gives each block to its first `copies` owners. A shard's part keeps the order of `labels`.
  std::map<Address, std::vector<BlockLabel>> divide(std::span<const BlockLabel> labels, size_t copies) const {
    std::map<Address, std::vector<BlockLabel>> parts;
    for (const BlockLabel& label : labels) {
      for (const Address& shard : owners(label.key, copies)) parts[shard].push_back(label);
    }
    return parts;
  }

 private:
  struct Shard {
    uint64_t seed = 0;
    Address address;
  };

  std::vector<Shard> shards_;
};

}  // namespace reprise

#include "actors/router/index/block_index.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <set>
#include <unordered_map>

namespace reprise {
namespace {

using Keys = std::vector<BlockKey>;

/// Each half of a key is shared with many other keys.
Keys keys_of(uint64_t chain, uint64_t first, uint64_t end) {
  Keys keys;
  keys.reserve(end - first);
  for (uint64_t depth = first; depth < end; ++depth) keys.push_back({chain, depth});
  return keys;
}

/// As in "0+4 1:device 2:host disk".
std::string spelled(const BlockSpan& span) {
  std::string text = std::to_string(span.first) + "+" + std::to_string(span.blocks);
  for (const auto [worker, tier] : span.workers) {
    text += " " + std::to_string(std::to_underlying(worker)) + ":" + std::string(to_string(tier));
  }
  if (span.pooled) text += " " + std::string(to_string(*span.pooled));
  return text;
}

std::vector<std::string> matched(BlockIndex& index, const Keys& keys) {
  std::vector<std::string> texts;
  for (const BlockSpan& span : index.match(keys)) texts.push_back(spelled(span));
  return texts;
}

class NaiveIndex {
 public:
  void store(HolderId holder, Tier tier, const Keys& keys) {
    for (const BlockKey& key : keys) blocks_[key].insert({holder, tier});
  }

  void remove(HolderId holder, Tier tier, const Keys& keys) {
    for (const BlockKey& key : keys) {
      blocks_[key].erase({holder, tier});
      if (blocks_[key].empty()) blocks_.erase(key);
    }
  }

  void clear(HolderId holder) {
    for (auto& [key, holdings] : blocks_) {
      std::erase_if(holdings, [&](BlockLocation holding) { return holding.worker == holder; });
    }
    std::erase_if(blocks_, [](const auto& block) { return block.second.empty(); });
  }

  std::vector<std::string> match(const Keys& keys) const {
    std::vector<std::string> texts;
    for (uint32_t first = 0, end = 0; first < keys.size(); first = end) {
      const View view = view_of(keys[first]);
      for (end = first + 1; end < keys.size() && view_of(keys[end]) == view;) ++end;
      if (view != View{}) texts.push_back(spelled({first, end - first, view.workers, view.pooled}));
    }
    return texts;
  }

  bool holds(const BlockKey& key) const { return blocks_.contains(key); }
  size_t size() const { return blocks_.size(); }

 private:
  struct View {
    std::vector<BlockLocation> workers;
    std::optional<Tier> pooled;

    bool operator==(const View&) const = default;
  };

  struct Hash {
    size_t operator()(const BlockKey& key) const { return key.low * 1009 + key.high; }
  };

  View view_of(const BlockKey& key) const {
    View view;
    const auto block = blocks_.find(key);
    if (block == blocks_.end()) return view;
    for (const auto [holder, tier] : block->second) {
      if (tier == Tier::shard || tier == Tier::disk) {
        view.pooled = std::min(tier, view.pooled.value_or(tier));
      } else if (tier == Tier::device || !block->second.contains({holder, Tier::device})) {
        view.workers.push_back({holder, tier});
      }
    }
    return view;
  }

  std::unordered_map<BlockKey, std::set<BlockLocation>, Hash> blocks_;
};

/// The index must agree with the reference, but for the isolated blocks that `match` may miss.
void check_match(BlockIndex& index, const NaiveIndex& naive, const Keys& keys) {
  std::vector<bool> is_found(keys.size());
  for (const BlockSpan& span : index.match(keys))
    std::fill_n(is_found.begin() + span.first, span.blocks, true);
  const auto is_overlooked = [&](size_t position) {
    return !is_found[position] && naive.holds(keys[position]);
  };

  Keys seen = keys;
  size_t island_blocks = 0;
  for (size_t position = 0; position < keys.size(); ++position) {
    island_blocks = is_overlooked(position) ? island_blocks + 1 : 0;
    if (island_blocks == 0) continue;
    ASSERT_LT(island_blocks, 16) << "at " << position;
    ASSERT_GT(position, 128);
    for (size_t near = position - 128; near <= position + 128 && near < keys.size(); ++near)
      ASSERT_FALSE(is_found[near]) << "overlooked " << position << " and found " << near;
    seen[position] = {UINT64_MAX, UINT64_MAX};
  }
  ASSERT_EQ(matched(index, keys), naive.match(seen));
}

/// Does the same to an index and to the reference.
class RandomHistory {
 public:
  RandomHistory(uint64_t seed, uint64_t chains, uint32_t holders)
      : random_(seed), chains_(chains), holders_(holders) {}

  void step(uint64_t percent_stores) {
    constexpr std::array tiers{Tier::device, Tier::host, Tier::shard, Tier::disk};
    const HolderId holder{static_cast<uint32_t>(below(holders_))};
    if (below(150) == 0) {
      index.clear(holder);
      naive.clear(holder);
    } else if (below(100) < percent_stores) {
      const Tier tier = tiers.at(below(tiers.size()));
      const Keys keys = some_keys();
      index.store(holder, tier, keys);
      naive.store(holder, tier, keys);
    } else {
      const Keys keys = some_keys();
      for (const Tier tier : tiers) {
        if (below(5) == 0) continue;
        index.remove(holder, tier, keys);
        naive.remove(holder, tier, keys);
      }
    }
  }

  /// Chains share their first blocks.
  Keys some_chain() {
    Keys keys = keys_of(below(chains_), 0, 300);
    for (size_t depth = 0; depth < 20; ++depth) keys[depth].low = 0;
    return keys;
  }

  /// A part of a chain: in order, or with gaps, repeats or no order.
  Keys some_keys() {
    const Keys chain = some_chain();
    const auto part = std::span(chain).subspan(below(2) * below(chain.size()));
    const size_t count = below(4) == 0 ? 1 : below(part.size() + 1);
    Keys keys(part.begin(), part.first(count).end());
    if (below(5) == 0) std::erase_if(keys, [&](const BlockKey&) { return below(3) != 0; });
    if (below(8) == 0) keys.insert(keys.end(), part.begin(), part.first(count / 2).end());
    if (below(5) == 0) std::ranges::shuffle(keys, random_);
    return keys;
  }

  BlockIndex index;
  NaiveIndex naive;

 private:
  uint64_t below(uint64_t bound) { return random_() % bound; }

  std::mt19937_64 random_;
  uint64_t chains_;
  uint32_t holders_;
};

using testing::ElementsAre;
using testing::IsEmpty;

TEST(BlockIndex, StartsEmptyAndTiny) {
  BlockIndex index;
  index.remove(HolderId{3}, Tier::host, keys_of(0, 0, 9));
  index.clear(HolderId{65'535});
  index.store(HolderId{3}, Tier::host, {});
  EXPECT_THAT(matched(index, keys_of(0, 0, 100)), IsEmpty());
  EXPECT_LT(index.memory_bytes(), 1024);
}

TEST(BlockIndex, GivesEachWorkersNearerTierAndCountsBlocksAfterAGap) {
  BlockIndex index;
  index.store(HolderId{2}, Tier::host, keys_of(1, 2, 6));
  index.store(HolderId{2}, Tier::device, keys_of(1, 0, 4));
  index.store(HolderId{1}, Tier::device, keys_of(1, 5, 6));
  index.store(HolderId{1}, Tier::device, keys_of(1, 8, 9));
  EXPECT_THAT(matched(index, keys_of(1, 0, 10)),
              ElementsAre("0+4 2:device", "4+1 2:host", "5+1 1:device 2:host", "8+1 1:device"));
  index.remove(HolderId{2}, Tier::device, keys_of(1, 0, 4));
  index.clear(HolderId{1});
  EXPECT_THAT(matched(index, keys_of(1, 0, 10)), ElementsAre("2+4 2:host"));
  EXPECT_EQ(index.size(), 4);
}

TEST(BlockIndex, DoesNotSplitASpanByShard) {
  BlockIndex index;
  for (uint32_t depth = 0; depth < 9; ++depth) {
    index.store(HolderId{depth % 3}, depth < 6 ? Tier::shard : Tier::disk, keys_of(1, depth, depth + 1));
  }
  index.store(HolderId{3}, Tier::disk, keys_of(1, 2, 7));
  EXPECT_THAT(matched(index, keys_of(1, 0, 9)), ElementsAre("0+6 shard", "6+3 disk"));
}

TEST(BlockIndex, AgreesWithANaiveIndexOnRandomHistories) {
  for (uint32_t seed = 0; seed < 6; ++seed) {
    RandomHistory history(seed, seed % 2 == 0 ? 4 : 60, 1 + seed);
    for (int step = 0; step < 600; ++step) {
      history.step(step / 150 % 2 == 0 ? 80 : 15);
      ASSERT_EQ(history.index.size(), history.naive.size()) << "seed " << seed << ", step " << step;
      const Keys keys = step % 4 == 0 ? history.some_keys() : history.some_chain();
      ASSERT_NO_FATAL_FAILURE(check_match(history.index, history.naive, keys))
          << "seed " << seed << ", step " << step;
    }
  }
}

TEST(BlockIndex, OverlooksOnlyShortIslandsFarFromAllThatItFound) {
  std::mt19937_64 random(1);
  BlockIndex index;
  NaiveIndex naive;
  for (uint64_t chain = 0; chain < 60; ++chain) {
    for (uint64_t first = 120 + random() % 16; first < 3000;) {
      const Keys island = keys_of(chain, first, first + 1 + random() % 18);
      index.store(HolderId{0}, Tier::device, island);
      naive.store(HolderId{0}, Tier::device, island);
      first += island.size() + (random() % 4 == 0 ? random() % 400 : 124 + random() % 8);
    }
    ASSERT_NO_FATAL_FAILURE(check_match(index, naive, keys_of(chain, 0, 3000))) << "chain " << chain;
  }
}

TEST(BlockIndex, DoesNotTakeAnotherChainsBlockInTheMiddleOfARunForOneOfItsKeys) {
  for (uint32_t gap = 1; gap < 99; ++gap) {
    BlockIndex index;
    Keys stored = keys_of(1, 0, 100);
    stored[gap] = {2, gap};
    index.store(HolderId{0}, Tier::device, stored);
    EXPECT_THAT(matched(index, keys_of(1, 0, 100)),
                ElementsAre("0+" + std::to_string(gap) + " 0:device",
                            std::to_string(gap + 1) + "+" + std::to_string(99 - gap) + " 0:device"));
  }
}

TEST(BlockTable, BringsAFragmentedChainTogetherAtTheNextEvent) {
  BlockTable table;
  const auto store = [&](const Keys& keys) {
    const std::span<const Slot> slots = table.find_or_add(keys);
    for (const Slot slot : slots) table.slots()[slot].workers = SetId{1 << set_tier_bits};
    table.update_run_bits(slots);
  };
  for (uint64_t depth = 0; depth < 256; ++depth) store({{1, depth}, {2, depth}});
  EXPECT_EQ(table.find_runs(keys_of(1, 0, 256)).size(), 256);
  store(keys_of(3, 0, 1));
  EXPECT_EQ(table.find_runs(keys_of(1, 0, 256)).size(), 2);
}

TEST(BlockIndex, TakesAtMost100BytesABlockAsItGrowsAndShrinks) {
  constexpr uint64_t chains = 400;
  BlockIndex index;
  const auto allowed_bytes = [&] { return 100 * std::max<size_t>(index.size(), 1000); };
  for (uint64_t chain = 0; chain < chains; ++chain) {
    index.store(HolderId{0}, Tier::device, keys_of(chain, 0, 100));
    ASSERT_LE(index.memory_bytes(), allowed_bytes());
  }
  for (uint64_t chain = 0; chain < chains; ++chain) {
    index.remove(HolderId{0}, Tier::device, keys_of(chain, 1, 100));
    ASSERT_LE(index.memory_bytes(), allowed_bytes());
  }
  for (uint64_t chain = 0; chain < chains; ++chain) {
    ASSERT_THAT(matched(index, keys_of(chain, 0, 3)), ElementsAre("0+1 0:device"));
  }
}

TEST(BlockIndex, ReusesTheRoomAroundBlocksThatOutliveTheirNeighbours) {
  constexpr uint64_t chains = 1000;
  BlockIndex index;
  index.store(HolderId{0}, Tier::host, keys_of(chains, 0, 3000));
  for (uint32_t chain = 0; chain < chains; ++chain) {
    index.store(HolderId{chain % 7}, Tier::device, keys_of(chain, 0, 100));
    index.remove(HolderId{chain % 7}, Tier::device, keys_of(chain, 1, 100));
    ASSERT_LE(index.memory_bytes(), 85 * index.size());
  }
  for (uint32_t chain = 0; chain < chains; ++chain) {
    ASSERT_THAT(matched(index, keys_of(chain, 0, 3)),
                ElementsAre("0+1 " + std::to_string(chain % 7) + ":device"));
  }
}

}  // namespace
}  // namespace reprise

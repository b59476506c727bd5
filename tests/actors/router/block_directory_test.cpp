#include "actors/router/index/block_directory.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "actors/router/index/prefix_match.hpp"

namespace reprise {
namespace {

constexpr FormatId one_format{7};

std::vector<BlockKey> keys_from(uint64_t first, uint64_t count) {
  std::vector<BlockKey> keys;
  for (uint64_t key = first; key < first + count; ++key) keys.push_back({key, 1});
  return keys;
}

class Directory : public testing::Test {
 protected:
  bool stores(const Address& sender, uint64_t number, const std::vector<BlockKey>& keys,
              bool is_snapshot = false) {
    return directory.apply(sender, number, is_snapshot,
                           std::array{BlockChanges{one_format, Tier::device, keys}});
  }

  uint32_t matched(const std::vector<BlockKey>& keys, FormatId format = one_format) {
    return PrefixMatch(directory.match(format, keys)).blocks_for(HolderId{0}, 0, true).total();
  }

  BlockDirectory directory;
  const Address worker{NodeId{1}, 1};
};

TEST_F(Directory, AGapAsksForOneSnapshot) {
  directory.add(worker, false);
  EXPECT_TRUE(stores(worker, 0, keys_from(0, 10), true));
  EXPECT_FALSE(stores(worker, 2, keys_from(10, 10)));
  EXPECT_TRUE(stores(worker, 3, keys_from(20, 10)));
  EXPECT_EQ(matched(keys_from(10, 20)), 0U);
  stores(worker, 3, keys_from(0, 1), true);
  EXPECT_EQ(matched(keys_from(0, 10)), 1U);
}

TEST_F(Directory, AHeartbeatShowsALostLastEventAndALostSnapshot) {
  directory.add(worker, false);
  stores(worker, 0, keys_from(0, 10), true);
  EXPECT_TRUE(directory.apply(worker, 1, false, {}));
  EXPECT_FALSE(directory.apply(worker, 3, false, {}));
  EXPECT_FALSE(directory.apply(worker, 4, false, {}));
  stores(worker, 4, keys_from(0, 1), true);
  EXPECT_TRUE(directory.apply(worker, 5, false, {}));
  EXPECT_EQ(matched(keys_from(0, 10)), 1U);
}

TEST_F(Directory, ARestartedWorkerStartsEmptyAndLateEventsBringNothingBack) {
  directory.add(worker, false);
  for (uint64_t number = 0; number < 10; ++number) stores(worker, number, keys_from(number, 1), number == 0);
  directory.remove(worker);
  const Address restarted{NodeId{2}, 1};
  directory.add(restarted, false);
  stores(restarted, 0, keys_from(100, 5), true);
  stores(worker, 10, keys_from(0, 10));
  stores(worker, 10, keys_from(0, 10), true);
  EXPECT_EQ(matched(keys_from(0, 10)), 0U);
  EXPECT_EQ(matched(keys_from(100, 5)), 5U);
  EXPECT_EQ(matched(keys_from(100, 5), FormatId{8}), 0U);
}

/// A worker or a shard that loses some of its events, and the truth about it.
struct Publisher {
  std::vector<BlockChanges> snapshot() const {
    std::vector<BlockChanges> all;
    all.reserve(held.size());
    for (const auto& [tier, keys] : held) all.push_back({one_format, tier, {keys.begin(), keys.end()}});
    return all;
  }

  BlockChanges change(std::mt19937_64& random) {
    const auto tier = static_cast<Tier>(random() % 2 + (is_shard ? 3 : 0));
    BlockChanges changes{one_format, tier};
    const uint64_t first = random() % 80;
    const std::vector<BlockKey> keys = keys_from(first, random() % 20);
    (random() % 2 == 0 ? changes.stored : changes.removed) = keys;
    for (const BlockKey& key : changes.stored) held[tier].insert(key);
    for (const BlockKey& key : changes.removed) held[tier].erase(key);
    ++events;
    return changes;
  }

  bool has(Tier tier, const BlockKey& key) const {
    return held.contains(tier) && held.at(tier).contains(key);
  }

  Address address;
  bool is_shard = false;
  HolderId holder{};
  uint64_t events = 0;
  std::map<Tier, std::set<BlockKey>> held;
};

ByTier<uint32_t> naive_match(const std::vector<Publisher>& all, const Publisher& worker,
                             const std::vector<BlockKey>& keys) {
  ByTier<uint32_t> blocks;
  for (const BlockKey& key : keys) {
    const auto anyone_has = [&](Tier tier) {
      return std::ranges::any_of(all, [&](const Publisher& other) { return other.has(tier, key); });
    };
    const auto has_it = [&](Tier tier) {
      if (tier == Tier::peer) return anyone_has(Tier::device) || anyone_has(Tier::host);
      return tier < Tier::peer ? worker.has(tier, key) : anyone_has(tier);
    };
    if (const auto* nearest = std::ranges::find_if(all_tiers, has_it); nearest != all_tiers.end())
      ++blocks[*nearest];
  }
  return blocks;
}

TEST(SeededDirectory, AgreesWithANaiveReferenceThroughLostEventsAndRestarts) {
  int gaps = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random(seed);
    BlockDirectory directory;
    std::vector<Publisher> all(5);
    uint64_t incarnations = 0;
    const auto restart = [&](Publisher& publisher, bool is_shard) {
      directory.remove(publisher.address);
      publisher = {{NodeId{++incarnations}, 1}, is_shard};
      publisher.holder = directory.add(publisher.address, is_shard);
      directory.apply(publisher.address, 0, true, {});
    };
    for (size_t index = 0; index < all.size(); ++index) restart(all[index], index >= 3);

    for (int turn = 0; turn < 100; ++turn) {
      Publisher& publisher = all[random() % all.size()];
      if (random() % 30 == 0) restart(publisher, publisher.is_shard);
      if (random() % 10 == 0) publisher.change(random);  // Its event is lost.
      const std::array changes{publisher.change(random)};
      if (!directory.apply(publisher.address, publisher.events, false, changes)) {
        directory.apply(publisher.address, publisher.events, true, publisher.snapshot());
        ++gaps;
      }
      const std::vector<BlockKey> keys = keys_from(0, 100);
      const Publisher& worker = all[random() % 3];
      const PrefixMatch match(directory.match(one_format, keys));
      ASSERT_EQ(match.blocks_for(worker.holder, 0, true), naive_match(all, worker, keys));
      ByTier<uint32_t> with_incoming = naive_match(all, worker, keys_from(10, 90));
      with_incoming[Tier::device] += 10;
      ASSERT_EQ(match.blocks_for(worker.holder, 10, true), with_incoming);
    }
  }
  EXPECT_GT(gaps, 100);
}

}  // namespace
}  // namespace reprise

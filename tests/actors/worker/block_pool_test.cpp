#include "actors/worker/cache/block_pool.hpp"

#include <gmock/gmock.h>

namespace reprise {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Pool : public testing::Test {
 protected:
  /// Makes room for a chain, fills a page for each key, and lets them go.
  std::vector<Page> cache(const std::vector<BlockKey>& keys, Duration retention = {}, Claim claim = {}) {
    claim.until = (now += 1s) + retention;
    make_free(keys.size());
    std::vector<Page> pages;
    for (const BlockKey& key : keys) {
      pages.push_back(pool.allocate());
      pool.cache_block(pages.back(), {key, static_cast<uint32_t>(pages.size() - 1)}, claim);
    }
    for (const Page page : pages) pool.release(page, claim);
    return pages;
  }

  void make_free(size_t pages) {
    pool.reclaim(pages, now);
    pool.finish_offloads(pool.take_offloads());
  }

  WallTime now = WallTime() + 24h;
  std::array<std::byte, 2> memory{};
  HostTier host{memory, 1};
  BlockPool pool{4, host};
};

TEST_F(Pool, EvictsTailsBeforeHeadsAndOldBeforeNew) {
  cache({{1}, {2}});
  cache({{3}, {4}});
  pool.take_changes({});
  for (const uint64_t expected : {2, 1, 4, 3}) {
    make_free(pool.free() + 1);
    EXPECT_THAT(pool.take_changes({}).removed, ElementsAre(BlockKey{expected}));
  }
}

TEST_F(Pool, APausedAgentOutranksOneShotCallsInBothTiersButPinsNothing) {
  cache({{1}, {2}}, 10min);
  for (uint64_t key = 10; key < 30; key += 2) cache({{key}, {key + 1}});
  EXPECT_TRUE(pool.find({1}) && pool.find({2}));

  cache({{41}, {42}, {43}, {44}});
  for (uint64_t key = 50; key < 70; key += 2) cache({{key}, {key + 1}});
  EXPECT_THAT(host.keys(), UnorderedElementsAre(BlockKey{1}, BlockKey{2}));

  now += 10min;
  for (uint64_t key = 70; key < 90; key += 2) cache({{key}, {key + 1}});
  EXPECT_EQ(host.find({1}), nullptr);
}

TEST_F(Pool, OneTenantCannotFlushAnothersBlocksEvenWithLongClaims) {
  cache({{1}}, {}, {.tenant = 1});
  for (uint64_t key = 10; key < 50; ++key) cache({{key}}, 24h, {.tenant = 2});
  EXPECT_TRUE(pool.find({1}));
}

TEST_F(Pool, ATenantKeepsNoMoreThanItsCacheShare) {
  cache({{1}, {2}, {3}, {4}}, {}, {.tenant = 1, .cache_share = 0.5});
  make_free(0);
  EXPECT_THAT(pool.keys(), UnorderedElementsAre(BlockKey{1}, BlockKey{2}));
  EXPECT_THAT(host.keys(), ElementsAre(BlockKey{3}));
}

TEST_F(Pool, NeitherAPinnedPageNorOneInACopyIsReused) {
  const auto pages = cache({{1}, {2}, {3}, {4}});
  pool.pin(pages[3]);
  pool.begin_copy(pages[2]);
  make_free(4);
  EXPECT_THAT(pool.keys(), UnorderedElementsAre(BlockKey{3}, BlockKey{4}));
  EXPECT_EQ(pool.free(), 2U);
  pool.end_copy(pages[2]);
  EXPECT_EQ(pool.free(), 3U);
}

TEST_F(Pool, ABlockBeingOffloadedCanStillBeUsedAndIsNotInTheHostTierYet) {
  const auto pages = cache({{1}, {2}, {3}, {4}});
  pool.reclaim(2, now);
  const auto offloads = pool.take_offloads();
  EXPECT_EQ(pool.free(), 0U);
  EXPECT_EQ(host.find({4}), nullptr);
  pool.pin(*pool.find({4}));
  pool.finish_offloads(offloads);
  EXPECT_EQ(pool.find({4}), pages[3]);
  EXPECT_FALSE(pool.find({3}));
  EXPECT_EQ(pool.free(), 1U);
}

TEST_F(Pool, ABlockComputedTwiceIsKeptOnce) {
  EXPECT_TRUE(pool.cache_block(pool.allocate(), {{1}}, {}));
  EXPECT_FALSE(pool.cache_block(pool.allocate(), {{1}}, {}));
}

TEST_F(Pool, ChangesThatUndoEachOtherAreNotReported) {
  cache({{1}});
  make_free(4);
  cache({{2}});
  const BlockChanges changes = pool.take_changes({});
  EXPECT_THAT(changes.stored, ElementsAre(BlockKey{2}));
  EXPECT_THAT(changes.removed, IsEmpty());
}

}  // namespace
}  // namespace reprise

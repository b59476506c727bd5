#include "actors/worker/block_pool.hpp"

#include <gmock/gmock.h>

namespace reprise {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Fills a page for each key, and lets them go.
std::vector<Page> cache(BlockPool& pool, const std::vector<BlockKey>& keys) {
  std::vector<Page> pages;
  pages.reserve(keys.size());
  for (const BlockKey& key : keys) pages.push_back(pool.seal(pool.allocate(), key));
  pool.release(pages);
  return pages;
}

TEST(BlockPool, MatchesTheLeadingBlocksOnly) {
  BlockPool pool(4);
  const auto pages = cache(pool, {{1}, {2}, {3}});
  EXPECT_THAT(pool.match(std::vector<BlockKey>{{1}, {2}, {9}, {3}}), ElementsAre(pages[0], pages[1]));
  EXPECT_EQ(pool.available(), 4U);
}

TEST(BlockPool, EvictsTailsBeforeHeadsAndOldBeforeNew) {
  BlockPool pool(4);
  cache(pool, {{1}, {2}});
  cache(pool, {{3}, {4}});
  pool.take_changes();
  for (const uint64_t expected : {2, 1, 4, 3}) {
    pool.allocate();
    EXPECT_THAT(pool.take_changes().removed, ElementsAre(BlockKey{expected}));
  }
}

TEST(BlockPool, NeverEvictsAPinnedBlock) {
  BlockPool pool(2);
  const auto pages = cache(pool, {{1}, {2}});
  pool.pin({&pages[1], 1});
  EXPECT_EQ(pool.allocate(), pages[0]);
  EXPECT_EQ(pool.available(), 0U);
  EXPECT_THAT(pool.keys(), ElementsAre(BlockKey{2}));
}

TEST(BlockPool, ABlockComputedTwiceIsKeptOnce) {
  BlockPool pool(3);
  const Page first = pool.seal(pool.allocate(), {1});
  EXPECT_EQ(pool.seal(pool.allocate(), {1}), first);
  EXPECT_EQ(pool.pinned(), 1U);
}

TEST(BlockPool, ChangesThatUndoEachOtherAreNotReported) {
  BlockPool pool(1);
  cache(pool, {{1}});
  cache(pool, {{2}});
  const BlockChanges changes = pool.take_changes();
  EXPECT_THAT(changes.stored, ElementsAre(BlockKey{2}));
  EXPECT_THAT(changes.removed, IsEmpty());
}

}  // namespace
}  // namespace reprise

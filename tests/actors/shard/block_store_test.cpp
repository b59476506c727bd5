#include "actors/shard/block_store.hpp"

#include <gmock/gmock.h>

#include <random>

#include "actors/shard/memory_disk.hpp"
#include "tests/actors/shard/samples.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using samples::chain;
using samples::Numbers;
using testing::ElementsAre;
using testing::IsEmpty;

/// The policy, with the disk's work done by hand.
class BlockStores : public testing::Test {
 protected:
  static constexpr size_t bytes = 128;

  void open(size_t ram_blocks, size_t disk_blocks, size_t backlog_blocks = 100, bool is_listed = true) {
    sizes.emplace(disk_blocks * bytes, nullptr);
    store.emplace(ram_blocks * (bytes + BlockStore::ram_bookkeeping_bytes),
                  disk_blocks > 0 ? &*sizes : nullptr, backlog_blocks * bytes);
    if (is_listed) store->on_listed({.is_last = true}, {});
  }

  void put(const Numbers& numbers, const Claim& claim = {}, size_t size = bytes) {
    for (const uint64_t number : numbers) {
      const Block block = samples::block(number, size, claim);
      store->store(block.record, block.bytes(), {});
    }
  }

  std::vector<uint32_t> offer(const Numbers& numbers, const Claim& claim = {}) {
    std::vector<BlockLabel> labels;
    for (const uint64_t number : numbers) labels.push_back(samples::label(number));
    return store->offer(samples::format, claim, labels, {});
  }

  void finish_writes(Disk::Outcome outcome = Disk::Outcome::done) {
    for (const Block& block : store->take_disk_work().writes) store->on_written(block.record, outcome, {});
  }

  Numbers held(Tier tier) {
    Numbers numbers;
    for (const BlockChanges& changes : store->snapshot()) {
      if (changes.tier != tier) continue;
      for (const BlockKey& key : changes.stored) numbers.push_back(key.low);
    }
    return numbers;
  }

  std::optional<MemoryDisk> sizes;
  std::optional<BlockStore> store;
};

TEST_F(BlockStores, AChainThatDoesNotFitKeepsItsHead) {
  open(3, 5);
  put(chain(0, 8));
  finish_writes();
  EXPECT_EQ(held(Tier::shard), chain(0, 3));
  EXPECT_EQ(held(Tier::disk), chain(0, 5));
}

TEST_F(BlockStores, APausedAgentOutranksOneShotTrafficInBothTiers) {
  open(3, 4);
  put({0, 1});
  EXPECT_THAT(offer({0, 1, 2}, samples::claim(10min)), ElementsAre(2));
  for (const uint64_t first : {100, 200, 300}) put(chain(first, 2), samples::claim(first / 100 * 1min));
  finish_writes();
  EXPECT_THAT(held(Tier::shard), ElementsAre(0, 1, 300));
  EXPECT_THAT(held(Tier::disk), ElementsAre(0, 1, 300, 301));
}

TEST_F(BlockStores, ATenantKeepsToItsCacheShare) {
  open(4, 8);
  put(chain(0, 8), {.cache_share = 0.5});
  finish_writes();
  EXPECT_EQ(held(Tier::shard), chain(0, 2));
  EXPECT_EQ(held(Tier::disk), chain(0, 4));
}

TEST_F(BlockStores, ABlockLargerThanATierEvictsNothing) {
  open(2, 2);
  put({0});
  put({100}, samples::claim(10min), 4096);
  finish_writes();
  EXPECT_THAT(held(Tier::shard), ElementsAre(0));
  EXPECT_THAT(held(Tier::disk), ElementsAre(0));
  EXPECT_EQ(store->stats().stored, 1);
}

TEST_F(BlockStores, WithNoRoomAtAllNothingIsWanted) {
  open(0, 0);
  EXPECT_THAT(offer({0, 1}), IsEmpty());
}

TEST_F(BlockStores, WhenBehindItWantsFewer) {
  open(0, 100, 4);
  put(chain(0, 3));
  EXPECT_THAT(offer(chain(0, 6)), ElementsAre(3));
  EXPECT_EQ(store->stats().shed_writes, 2);
  finish_writes();
  EXPECT_THAT(offer(chain(0, 6)), ElementsAre(3, 4, 5));
}

TEST_F(BlockStores, AShedBlockGoesFromRamToDiskWhenItIsOfferedAgain) {
  open(10, 100, 2);
  put(chain(0, 4));
  EXPECT_EQ(store->stats().shed_writes, 2);
  EXPECT_THAT(offer({100, 101}), ElementsAre(0, 1)) << "RAM does not wait for the disk";
  finish_writes();
  EXPECT_EQ(held(Tier::disk), chain(0, 2));
  EXPECT_THAT(offer(chain(0, 4)), IsEmpty());
  finish_writes();
  EXPECT_EQ(held(Tier::disk), chain(0, 4));
}

TEST_F(BlockStores, NothingIsWrittenUntilTheDiskIsListed) {
  open(0, 10, 100, false);
  put({0});
  EXPECT_THAT(store->take_disk_work().writes, IsEmpty());
  BlockRecord duplicate = samples::block(0, bytes, samples::claim(5min)).record;
  duplicate.serial = 41;
  store->on_listed({.records = {duplicate}, .is_last = true}, {});
  const BlockStore::DiskWork work = store->take_disk_work();
  EXPECT_THAT(work.removals, ElementsAre(41));
  EXPECT_EQ(work.writes.at(0).record.serial, 42);
  EXPECT_EQ(work.writes.at(0).record.rank.claim, samples::claim(5min));
}

TEST_F(BlockStores, AResultForAnEvictedCopyDoesNotTouchItsSuccessor) {
  open(0, 1);
  put({0});
  const BlockRecord first = store->take_disk_work().writes.at(0).record;
  put({100}, samples::claim(1min));
  put({0}, samples::claim(2min));
  store->on_written(first, Disk::Outcome::done, {});
  EXPECT_THAT(held(Tier::disk), IsEmpty());
  finish_writes();
  store->on_unreadable(first);
  EXPECT_THAT(held(Tier::disk), ElementsAre(0));
  EXPECT_EQ(store->stats().damaged, 0);
}

TEST_F(BlockStores, ADiskThatFillsEarlyStillTurnsOver) {
  open(0, 100);
  put(chain(0, 3));
  finish_writes();
  put({100}, samples::claim(1min));
  finish_writes(Disk::Outcome::exhausted);
  EXPECT_EQ(held(Tier::disk), chain(0, 2));
  EXPECT_EQ(store->stats().failed_writes, 1);
}

TEST_F(BlockStores, NoHistoryOverfillsATierOrLeavesAFileBehind) {
  open(5, 12, 6);
  std::mt19937_64 random(1);
  std::set<uint64_t> files;
  std::deque<BlockRecord> writing;
  for (int step = 0; step < 3000; ++step) {
    const Numbers numbers = chain(random() % 6 * 100, 1 + random() % 6);
    const Claim claim{.tenant = random() % 3, .until = WallTime(step * 1s)};
    if (random() % 2 == 0) put(numbers, claim);
    if (random() % 2 == 0) offer(numbers, claim);
    if (random() % 8 == 0) store->discard({samples::format, samples::label(numbers.back()).key});
    for (; !writing.empty() && random() % 4 != 0; writing.pop_front()) {
      const bool fails = random() % 10 == 0;
      if (fails) files.erase(writing.front().serial);
      store->on_written(writing.front(), fails ? Disk::Outcome::exhausted : Disk::Outcome::done, {});
    }
    const BlockStore::DiskWork work = store->take_disk_work();
    for (const uint64_t serial : work.removals) files.erase(serial);
    for (const Block& block : work.writes) files.insert(writing.emplace_back(block.record).serial);

    const ShardStats stats = store->stats();
    ASSERT_LE(stats.ram_bytes, stats.ram_capacity_bytes);
    ASSERT_LE(stats.disk_bytes, stats.disk_capacity_bytes);
    ASSERT_EQ(stats.disk_bytes, files.size() * bytes);
    ASSERT_LE(writing.size(), 6);
  }
  EXPECT_GT(store->stats().shed_writes, 0);
  EXPECT_GT(store->stats().evictions, 0);
}

}  // namespace
}  // namespace reprise

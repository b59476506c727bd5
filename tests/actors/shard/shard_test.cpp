#include "actors/shard/memory_disk.hpp"
#include "actors/shard/tuning.hpp"
#include "schema/limits.hpp"
#include "tests/actors/shard/shard_rig.hpp"
#include "tests/error_of.hpp"
#include "transport/memory/memory_network.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using samples::chain;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

class Shards : public testing::Test {
 protected:
  /// Ends the shard that there was, and starts one on the same disk.
  void start(size_t ram_blocks, size_t block_bytes = 128) {
    rig.emplace(scheduler, ram_blocks * (block_bytes + BlockStore::ram_bookkeeping_bytes), disk, block_bytes);
    scheduler.run_for(1s);
  }

  SimulatedScheduler scheduler{1};
  const Defer defer = [this](Duration delay, auto action) { scheduler.after(delay, std::move(action)); };
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>(size_t{1} << 30, defer);
  std::optional<ShardRig> rig;
};

TEST_F(Shards, WithNoDiskItServesFromRam) {
  disk = nullptr;
  start(10);
  EXPECT_EQ(rig->offer({0, 1, 2}), chain(0, 3));
  rig->store({0, 2});
  rig->store({0});
  EXPECT_THAT(rig->offer({0, 1, 2}), ElementsAre(1));
  EXPECT_EQ(rig->fetch({2, 1, 0}), ShardRig::all_from(Tier::shard, {0, 2}));
  scheduler.run_for(1s);
  constexpr size_t footprint = 128 + BlockStore::ram_bookkeeping_bytes;
  EXPECT_EQ(rig->last_stats(), (ShardStats{2 * footprint, 10 * footprint, 0, 0, 2, 2, 0, 1}));
}

TEST_F(Shards, FormatsAreKeptApartAndASnapshotHasThemAllInOrder) {
  start(4);
  rig->store_on_disk({5, 3, 4});
  rig->format = FormatId{8};
  rig->block_bytes = 100;
  EXPECT_THAT(rig->fetch({5, 3, 4}), IsEmpty());
  rig->store_on_disk({3});
  for (const bool from_snapshot : {false, true}) {
    if (from_snapshot) rig->stats();
    for (const Tier tier : {Tier::shard, Tier::disk}) {
      rig->format = FormatId{8};
      EXPECT_THAT(rig->announced(tier), ElementsAre(3));
      rig->format = samples::format;
      EXPECT_THAT(rig->announced(tier), ElementsAre(5, 3, 4));
    }
  }
}

TEST_F(Shards, ItLetsGoOfTheBulkThatItWasSent) {
  start(10);
  disk->stall();
  Message store = rig->store_message({0});
  auto owner = std::make_shared<Bulk>(store.bulk);
  const std::weak_ptr watched = owner;
  store.bulk = Bulk(std::move(owner), store.bulk.bytes());
  rig->ask<wire::Done>(std::move(store));
  scheduler.run_for(1ms);
  EXPECT_TRUE(watched.expired());
}

TEST_F(Shards, BadMessagesAreRefused) {
  start(10);
  const auto refusal = [&](Message store, size_t bulk_bytes) {
    store.bulk = bulk_bytes == 0 ? Bulk() : Bulk::on_heap(bulk_bytes);
    return error_of([&] { rig->ask<wire::Done>(store); });
  };
  const Message two = rig->store_message({0, 1});
  EXPECT_EQ(refusal(two, 255), "a Store's 255 bytes are not 2 blocks of one size");
  EXPECT_EQ(refusal(two, 0), "a Store's 0 bytes are not 2 blocks of one size");
  EXPECT_EQ(refusal(rig->store_message({}), 8), "a Store's 8 bytes are not 0 blocks of one size");
  EXPECT_EQ(refusal(two.edited<wire::Store>([](auto out) { out.initChecksums(1); }), 256),
            "a Store has 2 blocks but 1 checksums");
  rig->block_bytes = 1 << 20;
  rig->store_on_disk({0});
  EXPECT_THAT(error_of([&] { rig->fetch(samples::Numbers(65, 0)); }),
              HasSubstr("one transfer carries at most"));
  EXPECT_EQ(rig->fetch({0}).size(), 1);
}

TEST_F(Shards, AnExhaustedPoolFailsOnlyThatFetch) {
  MemoryNetwork network([this] { return scheduler.now(); }, defer, 1);
  const auto transport = network.join({{NodeId{1}, "a", "a:1"}, "secret"});
  ShardRig pooled(scheduler, 128 + BlockStore::ram_bookkeeping_bytes, disk, 128, transport.get());
  pooled.store_on_disk({0, 1});
  std::vector<Bulk> held_bulk(limits::bulk_pool_bytes / limits::bulk_bytes);
  for (Bulk& bulk : held_bulk) bulk = transport->allocate(limits::bulk_bytes);
  for (const uint64_t number : {0, 1})
    EXPECT_THAT(error_of([&] { pooled.fetch({number}); }), HasSubstr("bulk"));
  held_bulk.clear();
  EXPECT_THAT(pooled.fetch({0, 1}), ElementsAre(Pair(0, Tier::shard), Pair(1, Tier::disk)));
}

TEST_F(Shards, DamagedBlocksAreNotKept) {
  start(10);
  const Message store = rig->store_message({0, 1, 2});
  store.bulk.bytes()[200] ^= std::byte{1};
  rig->ask<wire::Done>(store);
  rig->await_on_disk(2);
  rig->suspect({2, 9});
  scheduler.run_for(1s);
  EXPECT_THAT(rig->fetch({0, 1, 2}), ElementsAre(Pair(0, Tier::shard)));
  EXPECT_THAT(rig->announced(Tier::disk), ElementsAre(0));
  EXPECT_EQ(disk->files.size(), 1);
  EXPECT_EQ(rig->stats().damaged, 2);
}

TEST_F(Shards, ABlockThatIsBeingWrittenIsServedFromMemoryOrNotAtAll) {
  start(0);
  disk->stall();
  rig->store({0});
  EXPECT_THAT(rig->fetch({0}), ElementsAre(Pair(0, Tier::shard)));
  EXPECT_THAT(rig->announced(Tier::disk), IsEmpty());
  rig.reset();
  disk->crash();
  disk->resume();
  start(0);
  EXPECT_THAT(rig->fetch({0}), IsEmpty());
}

TEST_F(Shards, AFailedLoadIsTriedOnceAndLeavesNoGap) {
  start(1);
  rig->store_on_disk(chain(0, 4));
  disk->files.at(2).bytes.pop_back();
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(rig->fetch({3, 1, 0, 2}),
                ElementsAre(Pair(0, Tier::shard), Pair(2, Tier::disk), Pair(3, Tier::disk)));
  }
  EXPECT_EQ(disk->blocks_read, 3 + 2);
  EXPECT_THAT(rig->announced(Tier::disk), ElementsAre(0, 2, 3));
  EXPECT_THAT(rig->offer(chain(0, 4)), ElementsAre(1));
  const ShardStats stats = rig->stats();
  EXPECT_EQ(std::tuple(stats.damaged, stats.misses, stats.disk_hits), std::tuple(1, 2, 4));
}

TEST_F(Shards, AStalledDiskDelaysNoRamHitAndIsGivenUpOn) {
  start(1);
  rig->store_on_disk({0, 1});
  disk->stall();
  const Time began = scheduler.now();
  const size_t waiting = rig->begin_fetch({0, 1});
  EXPECT_THAT(rig->fetch({0}), ElementsAre(Pair(0, Tier::shard)));
  EXPECT_EQ(scheduler.now(), began);
  EXPECT_THAT(rig->finish_fetch(waiting, {0, 1}), ElementsAre(Pair(0, Tier::shard)));
  EXPECT_THAT(rig->fetch({0, 1}), ElementsAre(Pair(0, Tier::shard)));
  EXPECT_EQ(scheduler.now(), began + limits::disk_fetch_wait);

  disk->resume();
  scheduler.run_for(1s);
  EXPECT_THAT(rig->fetch({1}), ElementsAre(Pair(1, Tier::disk)));
}

TEST_F(Shards, FetchesPastTheBoundOnReadsWaitTheirTurn) {
  start(0, tuning::disk_reading_bytes / 8);
  rig->store_on_disk({0});
  disk->stall();
  std::vector<size_t> request_ids(10);
  for (size_t& request_id : request_ids) request_id = rig->begin_fetch({0});
  scheduler.run_for(1s);
  EXPECT_EQ(disk->blocks_read, 8);
  disk->resume();
  for (const size_t request_id : request_ids)
    EXPECT_THAT(rig->finish_fetch(request_id, {0}), ElementsAre(Pair(0, Tier::disk)));
}

TEST_F(Shards, RenewedClaimsSurviveAKillAndAStop) {
  start(0);
  rig->store_on_disk({0, 100});
  rig->offer({0}, samples::claim(10min));
  scheduler.run_for(1s);
  EXPECT_EQ(disk->files.at(1).record.rank.claim, samples::claim(10min));
  rig->offer({100}, samples::claim(20min));
  start(0);
  EXPECT_EQ(disk->files.at(2).record.rank.claim, samples::claim(20min));
  EXPECT_EQ(rig->fetch({0, 100}), ShardRig::all_from(Tier::disk, {0, 100}));
}

}  // namespace
}  // namespace reprise

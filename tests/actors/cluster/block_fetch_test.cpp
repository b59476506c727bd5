#include <gtest/gtest.h>

#include "actors/worker/block_import.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

/// Defers each job for a while, then sends it to the coldest worker with the warmest as its source.
struct ColdFromWarm : RoutingPolicy {
  std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override {
    if (request.waited < 1s) return std::nullopt;
    const auto [cold, warm] = std::ranges::minmax_element(candidates, {}, &Candidate::cached_tokens);
    if (warm->cached_tokens == 0) return Route{0};
    return Route{static_cast<size_t>(cold - candidates.begin()), warm - candidates.begin()};
  }
};

class BlockFetch : public testing::Test {
 protected:
  BlockFetch() {
    cluster.start("front", {cluster.gateway(), Simulation::router<ColdFromWarm>("router")});
    for (const char* name : {"a", "b"}) cluster.start(name, {cluster.worker(name)});
    cluster.settle();
    first = cluster.complete(body);
  }

  static int64_t from_peer(const Simulation::Client& client) {
    return client->last().at("reprise").at("cached").at("peer").as_int();
  }

  const std::string body =
      fmt::format(R"({{"prompt": "{}", "temperature": 0, "ignore_eos": true}})", std::string(1601, 'a'));
  SimulatedCluster cluster;
  Simulation::Client first;
};

TEST_F(BlockFetch, APolicyDefersAJobAndHasItsBlocksFollowIt) {
  const Time start = cluster.scheduler.now();
  const auto second = cluster.complete(body);
  EXPECT_GE(cluster.scheduler.now() - start, 1s);
  EXPECT_NE(second->worker(), first->worker());
  EXPECT_EQ(from_peer(second), 1600);
  EXPECT_EQ(second->text(), first->text());
  cluster.scheduler.run_for(1s);
  EXPECT_EQ(cluster.metric("reprise_worker_computed_prompt_tokens_total"), 1602);
  EXPECT_EQ(cluster.metric("reprise_worker_claimed_pages"), 0);
}

TEST_F(BlockFetch, ASourceThatCannotBeReachedMeansComputing) {
  cluster.network.partition("a", "b");
  const auto second = cluster.complete(body);
  EXPECT_NE(second->worker(), first->worker());
  EXPECT_EQ(second->cached_tokens(), 0);
  EXPECT_EQ(second->text(), first->text());
}

TEST_F(BlockFetch, ACallThatEndsDuringItsFetchLeavesNothingPinned) {
  cluster.network.partition("a", "b");
  const auto second = cluster.post("/v1/completions", body);
  cluster.scheduler.run_for(1500ms);
  second->hang_up();
  cluster.scheduler.run_for(20s);
  EXPECT_EQ(cluster.metric("reprise_worker_claimed_pages"), 0);
  EXPECT_EQ(cluster.metric("reprise_worker_computed_prompt_tokens_total"), 1601);
}

TEST(BlockImport, TakesBlocksUpToTheFirstThatIsDamagedOrMisnamed) {
  const std::vector<BlockKey> keys{{1}, {2}, {3}};
  std::vector<std::byte> bytes(3 * size_t{8});
  const auto checksum = [&](size_t key) { return block_checksum(keys[key], std::span(bytes).first(8)); };
  const auto accepted = [&](const std::vector<uint64_t>& checksums) {
    BlockPool pool(8);
    BlockImport blocks(pool, keys, 8);
    EXPECT_EQ(blocks.next_run().size(), 3U);
    return blocks.accept(bytes, checksums).size();
  };
  EXPECT_EQ(accepted({checksum(0), checksum(1), checksum(2)}), 3U);
  EXPECT_EQ(accepted({checksum(0), checksum(2), checksum(1)}), 1U);
  bytes.back() = std::byte{1};
  EXPECT_EQ(accepted({checksum(0), checksum(1), checksum(2)}), 2U);
}

}  // namespace
}  // namespace reprise

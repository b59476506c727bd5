#include "actors/kv/eviction_order.hpp"

#include <gmock/gmock.h>

#include <vector>

#include "actors/kv/tuning.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

class Evictions : public testing::Test {
 protected:
  void add(int item, const EvictionRank& rank) {
    ranks[item] = rank;
    order.insert(item, rank);
  }

  void drop(int item) { order.erase(item, ranks.at(item)); }

  std::vector<int> evict(size_t count) {
    std::vector<int> evicted;
    while (evicted.size() < count) drop(evicted.emplace_back(order.next(now).value()));
    return evicted;
  }

  const WallTime now{24h};
  EvictionOrder<int> order{10};
  std::map<int, EvictionRank> ranks;
};

TEST_F(Evictions, TheClaimThatEndsFirstGoesAndTailsBeforeHeads) {
  add(1, {{.until = now + 10min}, 0});
  add(2, {{.until = now + 10min}, 1});
  add(3, {{.until = now}, 0});
  add(4, {{.until = now}, 1});
  EXPECT_THAT(evict(4), testing::ElementsAre(4, 3, 2, 1));
  EXPECT_EQ(order.next(now), std::nullopt);
  EXPECT_EQ(order.size(), 0);
}

TEST_F(Evictions, TenantsAreLeftWithSharesByWeight) {
  for (int item = 0; item < 10; ++item) {
    add(item, {{.tenant = 1, .weight = 3, .until = now}});
    add(100 + item, {{.tenant = 2, .until = now + 1h}});
  }
  EXPECT_EQ(std::ranges::count_if(evict(12), [](int item) { return item < 100; }), 4);
}

TEST_F(Evictions, AShareProtectsNothingThatRanOutLongAgo) {
  add(1, {{.tenant = 1, .until = now - tuning::share_protection - 1s}});
  add(2, {{.tenant = 2, .until = now - tuning::share_protection + 1s}});
  for (const int item : {3, 4, 5}) add(item, {{.tenant = 3, .until = now}});
  EXPECT_THAT(evict(2), testing::ElementsAre(1, 3));
}

TEST_F(Evictions, ATenantOverItsCacheShareHasExcess) {
  for (const int item : {1, 2}) add(item, {{.cache_share = 0.25, .until = now}});
  EXPECT_EQ(order.excess(), std::nullopt);
  add(3, {{.cache_share = 0.25, .until = now}, 1});
  EXPECT_EQ(order.excess(), 3);
  drop(3);
  EXPECT_EQ(order.excess(), std::nullopt);
}

TEST_F(Evictions, ARaisedShareEndsTheExcess) {
  add(1, {{.cache_share = 0}});
  add(2, {{.cache_share = 1}});
  EXPECT_EQ(order.excess(), std::nullopt);
}

TEST_F(Evictions, ANegativeShareKeepsNothing) {
  add(1, {{.cache_share = -1}});
  EXPECT_EQ(order.excess(), 1);
  drop(1);
  EXPECT_EQ(order.excess(), std::nullopt);
}

TEST(EvictionRank, ARenewalNeverShortensAClaim) {
  EvictionRank rank{{.tenant = 1, .until = WallTime(10s)}};
  rank.renew({.tenant = 2, .until = WallTime(9s)});
  EXPECT_EQ(rank.claim, (Claim{.tenant = 1, .until = WallTime(10s)}));
  rank.renew({.tenant = 2, .until = WallTime(11s)});
  EXPECT_EQ(rank.claim, (Claim{.tenant = 2, .until = WallTime(11s)}));
}

}  // namespace
}  // namespace reprise

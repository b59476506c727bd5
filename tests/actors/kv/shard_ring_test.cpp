#include "actors/kv/shard_ring.hpp"

#include <gtest/gtest.h>

namespace reprise {
namespace {

TEST(ShardRing, ANewShardTakesItsShareAndNoOtherKeyMoves) {
  ShardRing three;
  for (const uint64_t number : {1, 2, 3}) three.add("shard-" + std::to_string(number), {NodeId{1}, number});
  ShardRing four = three;
  const Address added{NodeId{1}, 4};
  four.add("shard-4", added);

  int moved = 0;
  for (uint64_t key = 0; key < 4000; ++key) {
    std::vector<Address> owners = four.owners({key}, 3);
    moved += owners.front() == added ? 1 : 0;
    std::erase(owners, added);
    owners.resize(2);
    ASSERT_EQ(owners, three.owners({key}, 2));
  }
  EXPECT_NEAR(moved, 1000, 100);
}

TEST(ShardRing, EachPartHasItsOwnersBlocksInOrder) {
  std::vector<BlockLabel> chain(100);
  for (uint32_t depth = 0; depth < chain.size(); ++depth) chain[depth] = {{depth}, depth};
  ShardRing ring;
  EXPECT_TRUE(ring.divide(chain, 2).empty());
  for (const uint64_t number : {1, 2, 3}) ring.add("shard-" + std::to_string(number), {NodeId{1}, number});

  size_t copies = 0;
  for (const auto& [shard, labels] : ring.divide(chain, 2)) {
    copies += labels.size();
    EXPECT_TRUE(std::ranges::is_sorted(labels, {}, &BlockLabel::depth));
    for (const BlockLabel& label : labels)
      EXPECT_TRUE(std::ranges::contains(ring.owners(label.key, 2), shard));
  }
  EXPECT_EQ(copies, 2 * chain.size());
}

}  // namespace
}  // namespace reprise

#include "schema/shard_ring.hpp"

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

}  // namespace
}  // namespace reprise

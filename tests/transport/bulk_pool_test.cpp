#include "transport/bulk_pool.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace reprise {
namespace {

TEST(BulkPool, PiecesNeverOverlapAndAllComeBack) {
  constexpr size_t pool_bytes = 1 << 20;
  size_t wakes = 0;
  const auto pool = std::make_shared<BulkPool>(pool_bytes, [&] { ++wakes; });
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test repeats
  std::vector<Bulk> held(30);
  for (int round = 0; round < 2000; ++round) {
    const Bulk piece = pool->try_allocate(1 + random() % 100'000);
    for (const Bulk& other : held) {
      if (!piece || !other) continue;
      ASSERT_TRUE(piece.bytes().end() <= other.bytes().begin() ||
                  other.bytes().end() <= piece.bytes().begin());
    }
    held[random() % held.size()] = piece;
  }
  EXPECT_GT(wakes, 0);
  held.clear();
  EXPECT_TRUE(pool->contains(pool->try_allocate(pool_bytes)));
  EXPECT_FALSE(pool->contains(Bulk::on_heap(8)));
}

}  // namespace
}  // namespace reprise

#include "schema/blocks.hpp"

#include <gmock/gmock.h>

namespace reprise {
namespace {

TEST(ChangeLog, KeepsEachKeysNetChangeInOrder) {
  // The keys all collide in the bitmap filter.
  const auto key = [](uint64_t number) { return BlockKey{0, number}; };
  ChangeLog log;
  for (const int change : {1, 2, -3, -2, 3, 4, -4, 4, -5, 5, -5, 6})
    log.note(key(std::abs(change)), change > 0);
  const BlockChanges changes = log.take({}, Tier::host);
  EXPECT_THAT(changes.stored, testing::ElementsAre(key(1), key(4), key(6)));
  EXPECT_THAT(changes.removed, testing::ElementsAre(key(5)));
  EXPECT_TRUE(log.take({}, Tier::host).empty());
}

}  // namespace
}  // namespace reprise

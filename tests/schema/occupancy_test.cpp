#include "schema/occupancy.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace reprise {
namespace {

Occupant slot_of(uint64_t tenant, CallClass call_class = CallClass::interactive, uint64_t flow = 0) {
  return {{tenant, call_class, flow}, 1};
}

TEST(Occupancy, APersonDisplacesTheYoungestOfTheHeaviestLowerFlow) {
  const std::vector running{slot_of(1, CallClass::agent, 5), slot_of(1, CallClass::agent, 5),
                            slot_of(1, CallClass::agent, 6)};
  EXPECT_EQ(who_gives_way(slot_of(1), running), 1U);
  EXPECT_EQ(heaviest_occupant(running), 1U);
}

TEST(Occupancy, EqualsDoNotDisplaceEachOther) {
  EXPECT_FALSE(who_gives_way(slot_of(1, CallClass::interactive, 9), std::vector{slot_of(1), slot_of(1)}));
  EXPECT_FALSE(who_gives_way(slot_of(1), {}));
}

TEST(Occupancy, ClaimingToBeAPersonWinsNoMoreThanTheTenantsShare) {
  std::vector running(12, slot_of(1, CallClass::batch));
  size_t won = 0;
  while (const auto loser = who_gives_way(slot_of(2, CallClass::interactive, won), running)) {
    running[*loser] = slot_of(2, CallClass::interactive, won++);
  }
  EXPECT_EQ(won, 4U);
}

}  // namespace
}  // namespace reprise

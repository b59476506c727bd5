#include "actors/kv/occupancy.hpp"

#include <gtest/gtest.h>

#include <algorithm>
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

TEST(Occupancy, ATenantWinsItsShareAndNoMoreWhateverClassItClaims) {
  for (const CallClass claimed : {CallClass::interactive, CallClass::batch}) {
    std::vector running(12, slot_of(1, CallClass::batch));
    while (const auto loser = who_gives_way(slot_of(2, claimed), running))
      running[*loser] = slot_of(2, claimed);
    EXPECT_EQ(std::ranges::count(running, 2U, [](const Occupant& each) { return each.flow.tenant; }), 6);
  }
}

TEST(Occupancy, APersonDisplacesAnotherTenantsSmallerBatchCallWhichCannotPushBack) {
  const Occupant person{{.tenant = 1}, 0.6};
  const Occupant batch{{2, CallClass::batch}, 0.5};
  EXPECT_TRUE(who_gives_way(person, {&batch, 1}));
  EXPECT_FALSE(who_gives_way(batch, {&person, 1}));
}

}  // namespace
}  // namespace reprise

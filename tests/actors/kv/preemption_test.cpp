#include "actors/kv/preemption.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace reprise {
namespace {

SequenceUsage slot_of(uint64_t tenant, CallClass call_class = CallClass::interactive, uint64_t flow = 0) {
  return {{tenant, call_class, flow}, 1};
}

TEST(Preemption, AnInteractiveRequestPreemptsTheYoungestOfTheHeaviestLowerFlow) {
  const std::vector running{slot_of(1, CallClass::agent, 5), slot_of(1, CallClass::agent, 5),
                            slot_of(1, CallClass::agent, 6)};
  EXPECT_EQ(choose_preemption_victim(slot_of(1), running), 1U);
  EXPECT_EQ(heaviest_sequence(running), 1U);
}

TEST(Preemption, EqualsDoNotPreemptEachOther) {
  EXPECT_FALSE(
      choose_preemption_victim(slot_of(1, CallClass::interactive, 9), std::vector{slot_of(1), slot_of(1)}));
  EXPECT_FALSE(choose_preemption_victim(slot_of(1), {}));
}

TEST(Preemption, ATenantWinsItsShareAndNoMoreWhateverClassItClaims) {
  for (const CallClass claimed : {CallClass::interactive, CallClass::batch}) {
    std::vector running(12, slot_of(1, CallClass::batch));
    while (const auto victim = choose_preemption_victim(slot_of(2, claimed), running))
      running[*victim] = slot_of(2, claimed);
    EXPECT_EQ(std::ranges::count(running, 2U, [](const SequenceUsage& each) { return each.flow.tenant; }), 6);
  }
}

TEST(Preemption, AnInteractiveRequestPreemptsAnotherTenantsSmallerBatchCallWhichCannotPreemptItBack) {
  const SequenceUsage interactive{{.tenant = 1}, 0.6};
  const SequenceUsage batch{{2, CallClass::batch}, 0.5};
  EXPECT_TRUE(choose_preemption_victim(interactive, {&batch, 1}));
  EXPECT_FALSE(choose_preemption_victim(batch, {&interactive, 1}));
}

}  // namespace
}  // namespace reprise

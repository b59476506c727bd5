#include "gpu/cuda/attention_plan.hpp"

#include <gmock/gmock.h>

namespace reprise::cuda {
namespace {

/// Llama-3.1-8B on an H100: 132 multiprocessors with 6 or 2 blocks each, over 8 KV heads.
AttentionPlanner h100_planner() {
  return {{32, 8, 128}, 99, 33};
}

TEST(AttentionPlan, OneLongSequenceFillsTheGpuWithoutASecondWave) {
  const AttentionPlan plan = h100_planner().plan({{{.rows = 1, .position = 100'000}}});
  EXPECT_THAT(plan.decode.size(), testing::AllOf(testing::Ge(90), testing::Le(99)));
  EXPECT_EQ(plan.merges.size(), 4);
}

TEST(AttentionPlan, AFewTokensAfterALongHistoryAreSplitToo) {
  const AttentionPlan plan = h100_planner().plan({{{.rows = 100, .position = 60'000}}});
  EXPECT_EQ(plan.prefill.size(), 32);
  EXPECT_EQ(plan.merges.size(), 400);
}

TEST(AttentionPlan, AWholePromptIsNotSplitAndItsLongestTaskIsFirst) {
  const AttentionPlan plan = h100_planner().plan({{{.rows = 2048}}});
  EXPECT_EQ(plan.prefill.size(), 64);
  EXPECT_EQ(plan.prefill.front().end, 2048);
  EXPECT_THAT(plan.merges, testing::IsEmpty());
}

TEST(AttentionPlan, ALongSequenceAmongShortOnesDoesNotHoldThemUp) {
  std::vector<RowRun> runs(200, {.rows = 1, .position = 500});
  runs.back().position = 100'000;
  AttentionPlan plan = h100_planner().plan(runs);
  EXPECT_LT(plan.decode.front().end - plan.decode.front().begin, 2100);
  h100_planner().pad(plan, 200);
  EXPECT_EQ(plan.decode.size(), 299);
}

}  // namespace
}  // namespace reprise::cuda

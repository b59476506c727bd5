#include "gpu/cuda/attention_plan.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

namespace reprise::cuda {
namespace {

/// Llama-3.1-8B on an H100: 132 multiprocessors with 6 or 2 blocks each, over 8 KV heads.
AttentionPlanner h100_planner() {
  return {{32, 8, 128}, 99, 33};
}

/// The share of the slots' time that is spent on work, if each task starts on the first slot to come free and
/// costs as much to start as 64 tokens do.
double occupancy(const std::vector<AttentionTask>& tasks, uint32_t slots) {
  std::vector<double> busy_until(slots);
  double tokens = 0;
  for (const AttentionTask& task : tasks) {
    *std::ranges::min_element(busy_until) += 64 + task.end - task.begin;
    tokens += task.end - task.begin;
  }
  return tokens / slots / std::ranges::max(busy_until);
}

TEST(AttentionPlan, AnAppendOfAnyLengthFillsWholeWaves) {
  for (uint32_t rows = 5; rows <= 2048; ++rows) {
    const AttentionPlan plan = h100_planner().plan({{{.rows = rows, .position = 80'000}}});
    EXPECT_GT(occupancy(plan.prefill, 33), 0.94) << rows << " rows";
  }
}

TEST(AttentionPlan, DecodingFillsWholeWaves) {
  for (const auto& [sequences, position] : {std::pair{6U, 80'000U}, {50, 20'000}, {64, 4000}}) {
    const std::vector<RowRun> runs(sequences, {.rows = 1, .position = position});
    EXPECT_GT(occupancy(h100_planner().plan(runs).decode, 99), 0.85) << sequences << " sequences";
  }
}

/// By the number of a query in the output.
using PartialsByOutput = std::map<uint32_t, std::set<uint32_t>>;

/// Expects each query's pieces to follow each other from position 0, and gives where they write.
PartialsByOutput partials_written(const AttentionPlan& plan) {
  std::map<uint32_t, std::map<uint32_t, uint32_t>> stretches;
  PartialsByOutput written;
  for (const auto& [tasks, tiling] :
       {std::pair{plan.decode, Tiling::decode}, {plan.prefill, Tiling::prefill}}) {
    for (const AttentionTask& task : tasks) {
      EXPECT_EQ(task.begin % TileShape(tiling, 128).tokens, 0);
      stretches[task.first_output][task.begin] = task.end;
      for (uint32_t query = 0; query < task.queries && task.first_partial != none; ++query)
        written[task.first_output + query].insert(task.first_partial + query);
    }
  }
  for (const auto& [output, ends] : stretches) {
    EXPECT_EQ(ends.size() > 1, written.contains(output));
    for (uint32_t reached = 0; const auto& [begin, end] : ends) EXPECT_EQ(std::exchange(reached, end), begin);
  }
  return written;
}

/// Expects no partial result to be merged twice.
PartialsByOutput partials_merged(const AttentionPlan& plan) {
  PartialsByOutput merged;
  std::set<uint32_t> all;
  for (const AttentionMerge& merge : plan.merges) {
    for (uint32_t nth = 0; nth < merge.partials; ++nth) {
      const uint32_t partial = merge.first_partial + nth * merge.partial_stride;
      merged[merge.output].insert(partial);
      EXPECT_TRUE(all.insert(partial).second);
    }
  }
  return merged;
}

TEST(AttentionPlan, PiecesCoverEachQueryOnceAndTheirMergesFindThem) {
  std::mt19937 random(1);
  const auto up_to = [&](uint32_t max) { return 1 + static_cast<uint32_t>(random() % max); };
  for (int round = 0; round < 300; ++round) {
    const AttentionPlanner planner({up_to(3), 1, 128}, up_to(100), up_to(40));
    std::vector<RowRun> runs(up_to(30));
    for (uint32_t row = 0; RowRun& run : runs) {
      run = {row, random() % 2 == 0 ? 1 : up_to(200), up_to(1U << up_to(17)), row};
      row += run.rows;
    }
    const AttentionPlan plan = planner.plan(runs);
    ASSERT_EQ(partials_merged(plan), partials_written(plan));
  }
}

TEST(AttentionPlan, OneLongSequenceFillsTheGpuWithoutASecondWave) {
  const AttentionPlan plan = h100_planner().plan({{{.rows = 1, .position = 100'000}}});
  EXPECT_THAT(plan.decode.size(), testing::AllOf(testing::Ge(90), testing::Le(99)));
  EXPECT_EQ(plan.merges.size(), 4);
}

TEST(AttentionPlan, AFewTokensAfterALongHistoryAreSplitToo) {
  const AttentionPlan plan = h100_planner().plan({{{.rows = 100, .position = 60'000}}});
  EXPECT_THAT(plan.prefill.size(), testing::AllOf(testing::Ge(33), testing::Le(4 + 33)));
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

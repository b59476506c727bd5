#include "apps/workload/run_recorder.hpp"

#include <gtest/gtest.h>

namespace reprise::workload {
namespace {

using namespace std::chrono_literals;

TEST(RunRecorder, OpenTasksAreCutAtTheSpansEndHoweverLongTheRunGoesOn) {
  RunRecorder recorder(0s, 100s);
  recorder.end_call(recorder.begin_call(recorder.begin_task(CallClass::agent, 0s), 10, 0, 0s),
                    TokenCounts{10}, 10s);
  recorder.end_task(0, 10s);
  recorder.begin_task(CallClass::agent, 40s);
  recorder.end_task(recorder.begin_task(CallClass::agent, 80s), 105s);
  for (const Seconds ended : {110s, 400s}) {
    const Stats stats = recorder.report(ended).all;
    EXPECT_DOUBLE_EQ(stats.task_s.mean, (10 + 60 + 20) / 3.0);
    EXPECT_EQ(stats.unfinished_tasks, 2);
  }
}

TEST(RunRecorder, ATaskWithAFailedCallIsNeitherFasterNorCheaper) {
  RunRecorder recorder(0s, 100s);
  for (const bool fails : {false, true}) {
    const size_t task = recorder.begin_task(CallClass::agent, 0s);
    recorder.end_call(recorder.begin_call(task, 10, 0, 0s), TokenCounts{10}, 1s);
    const Result<TokenCounts> last =
        fails ? std::unexpected(Error::invalid("no")) : Result<TokenCounts>(TokenCounts{10});
    recorder.end_call(recorder.begin_call(task, 10, 0, 1s), last, 2s);
    recorder.end_task(task, 2s);
  }
  const Stats stats = recorder.report(100s).all;
  EXPECT_EQ(stats.unfinished_tasks, 1);
  EXPECT_DOUBLE_EQ(stats.task_s.mean, 51);
  EXPECT_DOUBLE_EQ(stats.tasks_per_s, 0.01);
  EXPECT_DOUBLE_EQ(stats.task_cost.computed_tokens, 30);
}

TEST(RunRecorder, AReplyThatStallsOrBreaksOffWaitsUntilTheEnd) {
  for (const bool fails : {false, true}) {
    RunRecorder recorder(0s, 100s);
    const uint64_t id = recorder.begin_call(recorder.begin_task(CallClass::agent, 0s), 10, 0, 0s);
    recorder.add_tokens(id, 1, 1s);
    recorder.add_tokens(id, 1, 2s);
    if (fails) recorder.end_call(id, std::unexpected(Error::invalid("no")), 3s);
    const Stats stats = recorder.report(102s).all;
    EXPECT_NEAR(stats.longest_token_gap_s, 100, 0.5);
    EXPECT_NEAR(stats.token_gap_s.mean, 50.5, 0.5);
    EXPECT_DOUBLE_EQ(stats.ttft_s.p50, fails ? 102 : 1);
  }
}

}  // namespace
}  // namespace reprise::workload

#include "apps/workload/tally.hpp"

#include <gtest/gtest.h>

namespace reprise::workload {
namespace {

using namespace std::chrono_literals;

TEST(Tally, OpenTasksAreCutAtTheSpansEndHoweverLongTheRunGoesOn) {
  Tally tally(0s, 100s);
  tally.end_call(tally.begin_call(tally.begin_task(CallClass::agent, 0s), 10, 0, 0s), Served{10}, 10s);
  tally.end_task(0, 10s);
  tally.begin_task(CallClass::agent, 40s);
  tally.end_task(tally.begin_task(CallClass::agent, 80s), 105s);
  for (const Seconds ended : {110s, 400s}) {
    const Stats stats = tally.report(ended).all;
    EXPECT_DOUBLE_EQ(stats.task_s.mean, (10 + 60 + 20) / 3.0);
    EXPECT_EQ(stats.unfinished_tasks, 2);
  }
}

TEST(Tally, ATaskWithAFailedCallIsNeitherFasterNorCheaper) {
  Tally tally(0s, 100s);
  for (const bool fails : {false, true}) {
    const size_t task = tally.begin_task(CallClass::agent, 0s);
    tally.end_call(tally.begin_call(task, 10, 0, 0s), Served{10}, 1s);
    const Result<Served> last = fails ? std::unexpected(Error::invalid("no")) : Result<Served>(Served{10});
    tally.end_call(tally.begin_call(task, 10, 0, 1s), last, 2s);
    tally.end_task(task, 2s);
  }
  const Stats stats = tally.report(100s).all;
  EXPECT_EQ(stats.unfinished_tasks, 1);
  EXPECT_DOUBLE_EQ(stats.task_s.mean, 51);
  EXPECT_DOUBLE_EQ(stats.tasks_per_s, 0.01);
  EXPECT_DOUBLE_EQ(stats.task_cost.computed_tokens, 30);
}

TEST(Tally, AReplyThatStallsOrBreaksOffWaitsUntilTheEnd) {
  for (const bool fails : {false, true}) {
    Tally tally(0s, 100s);
    const uint64_t id = tally.begin_call(tally.begin_task(CallClass::agent, 0s), 10, 0, 0s);
    tally.add_tokens(id, 1, 1s);
    tally.add_tokens(id, 1, 2s);
    if (fails) tally.end_call(id, std::unexpected(Error::invalid("no")), 3s);
    const Stats stats = tally.report(102s).all;
    EXPECT_NEAR(stats.longest_token_gap_s, 100, 0.5);
    EXPECT_NEAR(stats.token_gap_s.mean, 50.5, 0.5);
    EXPECT_DOUBLE_EQ(stats.ttft_s.p50, fails ? 102 : 1);
  }
}

}  // namespace
}  // namespace reprise::workload

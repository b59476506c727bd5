#include <gmock/gmock.h>

#include "apps/workload/html.hpp"

namespace reprise {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using workload::LatencyTarget;
using workload::Report;

/// A server whose first token takes a second for each session.
Report report_at(uint32_t sessions) {
  return {.all = {.calls = 100, .ttft_s = {.p90 = 1.0 * sessions}}};
}

std::vector<uint32_t> tried_for(double max_s, uint32_t first, uint32_t max) {
  std::vector<uint32_t> tried;
  workload::sweep({.max_s = max_s}, first, max, [&](uint32_t sessions) {
    tried.push_back(sessions);
    return report_at(sessions);
  });
  return tried;
}

TEST(Sweep, DoublesAndThenBisects) {
  EXPECT_THAT(tried_for(21, 4, 1000), ElementsAre(4, 8, 16, 32, 24, 20, 22, 21));
  EXPECT_THAT(tried_for(0.5, 4, 1000), ElementsAre(4, 2, 1));
  EXPECT_THAT(tried_for(100, 4, 10), ElementsAre(4, 8, 10));
  EXPECT_THAT(tried_for(100, 72, 10), ElementsAre(10));
}

TEST(Sweep, FindsEveryCapacityToOneSessionOrThreePercent) {
  for (uint32_t capacity = 0; capacity < 300; ++capacity) {
    const auto found = workload::sweep({.max_s = capacity + 0.5}, 72, 1000, report_at);
    EXPECT_LE(found.most_sessions, capacity);
    EXPECT_GE(found.most_sessions, capacity - capacity / 32);
    EXPECT_GT(found.fewest_missing, capacity);
  }
}

TEST(Sweep, KeepsItsRunsWhenItIsEnded) {
  const auto found = workload::sweep({.max_s = 100}, 4, 1000, [](uint32_t sessions) {
    if (sessions == 16) throw Error::invalid("no call came");
    return report_at(sessions);
  });
  EXPECT_STREQ(found.failure.value().what(), "the sweep ended at 16 sessions: no call came");
  EXPECT_EQ(found.runs.size(), 2);
  EXPECT_EQ(found.summary(), "8 sessions hold ttft_p90_s at 100 or less, and no more were tried.");
}

TEST(Sweep, ATimeWithNoSamplesHoldsNoTarget) {
  Report report = report_at(1);
  report.all.tasks = report.all.unfinished_tasks = 3;
  for (const char* target : {"token_gap_p99_s=1", "task_mean_s=1"})
    EXPECT_FALSE(LatencyTarget::parse(target).is_held_by(report));
  report.all.unfinished_tasks = 2;
  report.all.longest_token_gap_s = 0.1;
  for (const char* target : {"token_gap_p99_s=1", "task_mean_s=1"})
    EXPECT_TRUE(LatencyTarget::parse(target).is_held_by(report));
}

TEST(Sweep, DroppingCallsHoldsNoTarget) {
  Report report = report_at(1);
  report.all.unanswered_calls = 1;
  EXPECT_TRUE(LatencyTarget::parse("2").is_held_by(report));
  report.all.unanswered_calls = 2;
  EXPECT_FALSE(LatencyTarget::parse("2").is_held_by(report));
}

TEST(Sweep, ATargetIsATimeAndPositiveSeconds) {
  EXPECT_EQ(LatencyTarget::parse("task_mean_s=2.5").key, "task_mean_s");
  EXPECT_EQ(LatencyTarget::parse("task_mean_s=2.5").max_s, 2.5);
  for (const char* text : {"", "0", "-1", "nan", "inf", "2s", "ttft_p90_s=", "calls_per_s=1", "=1"})
    EXPECT_THAT([&] { LatencyTarget::parse(text); }, ThrowsMessage<Error>(HasSubstr("--sweep"))) << text;
}

TEST(Html, UsersTextStaysText) {
  const std::string hostile = "<script>\"&\xFF";
  Report report = report_at(1);
  report.title = hostile;
  report.notes = {hostile};
  report.errors[hostile] = 1;
  const workload::Sweep sweep{.runs = {{1, report}}, .most_sessions = 1};
  for (const std::string& page :
       {as_html(std::vector<workload::NamedResult<Report>>{{hostile, report}}),
        as_html(std::vector<workload::NamedResult<workload::Sweep>>{{hostile, sweep}})}) {
    EXPECT_THAT(page, HasSubstr("&#60;script&#62;&#34;&#38;\uFFFD"));
    for (const char* unwanted : {"<script", "\xFF", "nan", "inf", "simulated"})
      EXPECT_THAT(page, Not(HasSubstr(unwanted)));
  }
}

}  // namespace
}  // namespace reprise

#include "apps/workload/load_generator.hpp"

#include <gmock/gmock.h>

#include "apps/workload/generators.hpp"
#include "tests/error_of.hpp"

namespace reprise::workload {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

/// Runs a plan against a server that answers every call after two seconds, with its first token after one.
struct TestRun {
  explicit TestRun(const Plan& plan,
                   const std::function<Result<TokenCounts>(const Request&, Seconds)>& answer = {})
      : generator(plan) {
    std::multimap<Seconds, Request> running;
    while (!generator.is_over(now)) {
      now = std::min(generator.next_due(now), running.empty() ? Seconds::max() : running.begin()->first);
      while (!running.empty() && running.begin()->first <= now) {
        const Request done = std::move(running.extract(running.begin()).mapped());
        const Result<TokenCounts> outcome =
            answer ? answer(done, now) : TokenCounts{static_cast<uint32_t>(done.prompt.size())};
        if (outcome) generator.on_tokens(done.id, 1, now - 1s);
        if (outcome) generator.on_tokens(done.id, 4, now);
        generator.on_end(done.id, outcome, now);
      }
      for (const Request& request : generator.take_due(now)) {
        requests.push_back(request);
        times_s.push_back(now.count());
        running.emplace(now + 2s, request);
      }
    }
  }

  Stats stats() const { return generator.recorder().report(now).all; }

  LoadGenerator generator;
  Seconds now{};
  std::vector<Request> requests;
  std::vector<double> times_s;
};

Plan plan_of(Workload workload, uint32_t sessions, Seconds duration = 100s) {
  return {.sources = {{std::make_shared<const Workload>(std::move(workload)), sessions}},
          .warm_up = 0s,
          .duration = duration,
          .overtime = 20s};
}

size_t shared_tokens(const Request& one, const Request& other) {
  return std::ranges::mismatch(one.prompt, other.prompt).in1 - one.prompt.begin();
}

/// Every session makes one call of 200 tokens, of which 64 are shared.
Workload one_call() {
  Workload workload;
  const Segment prompt = workload.prompts.extend(workload.prompts.add(Segment::none, true), 2);
  workload.scripts = {{.turns = {{.prompt = prompt, .prompt_tokens = 200, .reply_tokens = 5}}}};
  return workload;
}

TEST(LoadGenerator, AReplacementSharesOnlyTheSharedSegments) {
  const TestRun run(plan_of(one_call(), 1, 5s));
  EXPECT_THAT(run.times_s, ElementsAre(0, 2, 4, 6));
  EXPECT_NEAR(shared_tokens(run.requests[0], run.requests[1]), 65, 1);
  EXPECT_NE(run.requests[0].flow, run.requests[1].flow);
  const Stats stats = run.stats();
  EXPECT_EQ(stats.calls, 3);
  EXPECT_EQ(stats.ideal_tokens, 2 * 64);
  EXPECT_DOUBLE_EQ(stats.calls_per_s, 2 / 5.0);
  EXPECT_DOUBLE_EQ(stats.ttft_s.p90, 1);
  EXPECT_NEAR(stats.token_gap_s.p50, 0.25, 0.002);
}

TEST(LoadGenerator, AParentWaitsForItsSubAgentsAndTheyAreAllOneTask) {
  Workload workload = one_call();
  const Turn call = workload.scripts[0].turns[0];
  Turn first = call;
  first.ends_task = false;
  Turn last = call;
  last.pause = 1h;
  last.sub_agents = {{1s, {call}}, {3s, {call, call}}};
  workload.scripts = {{.turns = {{.sub_agents = {{0s, {first, last}}}}}}};
  Plan plan = plan_of(workload, 0);
  plan.longest_pause = 10s;
  const TestRun run(plan);

  EXPECT_THAT(run.times_s, ElementsAre(0, 3, 5, 7, 19));
  EXPECT_EQ(run.requests[1].flow, run.requests[0].flow);
  EXPECT_NE(run.requests[1].conversation, run.requests[0].conversation);
  EXPECT_EQ(run.requests[4].conversation, run.requests[0].conversation);
  EXPECT_EQ(run.stats().tasks, 1);
  EXPECT_DOUBLE_EQ(run.stats().task_s.mean, 21);
  EXPECT_DOUBLE_EQ(run.stats().task_cost.calls, 5);
}

TEST(LoadGenerator, OpenLoopDoesNotWaitForAnswers) {
  Workload workload = one_call();
  Script& script = workload.scripts[0];
  script.start = 4s;
  script.turns.push_back(script.turns[0]);
  script.turns[1].pause = 1s;
  Plan plan = plan_of(workload, 0);
  plan.speed = 2;
  const TestRun run(plan);
  EXPECT_THAT(run.times_s, ElementsAre(2, 2.5));
  EXPECT_EQ(run.stats().tasks, 2);
  EXPECT_DOUBLE_EQ(run.now.count(), 4.5);
}

TEST(LoadGenerator, ARefusedCallComesAgainAndItsTimeRunsFromTheFirstTry) {
  const TestRun run(plan_of(one_call(), 0), [](const Request&, Seconds now) -> Result<TokenCounts> {
    if (now < 6s) return std::unexpected(Error::overloaded("busy"));
    return TokenCounts{200};
  });
  EXPECT_THAT(run.times_s, ElementsAre(0, 3, 7));
  EXPECT_EQ(run.requests[2].prompt, run.requests[0].prompt);
  EXPECT_EQ(run.stats().refusals, 2);
  EXPECT_DOUBLE_EQ(run.stats().ttft_s.p50, 8);
}

TEST(LoadGenerator, ACallThatIsNeverAnsweredCountsAsWaitingUntilTheEnd) {
  const TestRun refused(plan_of(one_call(), 0),
                        [](const Request&, Seconds) { return std::unexpected(Error::overloaded("busy")); });
  EXPECT_EQ(refused.stats().unanswered_calls, 1);
  EXPECT_DOUBLE_EQ(refused.stats().ttft_s.p50, 120);
  EXPECT_EQ(refused.stats().calls_per_s, 0);

  const TestRun failed(plan_of(one_call(), 1, 9s),
                       [](const Request&, Seconds) { return std::unexpected(Error::invalid("no")); });
  EXPECT_EQ(failed.stats().unanswered_calls, 5);
  EXPECT_EQ(failed.stats().reuse_of_ideal(), 0);
  EXPECT_THAT(failed.generator.recorder().report(failed.now).errors, ElementsAre(testing::Pair("no", 5)));
}

TEST(LoadGenerator, ARunThatMeasuredNothingSaysSo) {
  Plan plan = plan_of(one_call(), 0);
  plan.warm_up = 50s;
  EXPECT_THAT(error_of([&] { TestRun(plan).stats(); }),
              testing::HasSubstr("no call came between 50 s and 100 s"));
}

TEST(LoadGenerator, TheIdealIsWhatThePromptsReallyShareAtAnyScale) {
  for (const std::string_view kind : generated_kinds) {
    SCOPED_TRACE(kind);
    Workload workload = generate(kind, 1);
    workload.fit_to(6000);
    const uint32_t sessions = workload.has_arrival_times ? 0 : 3;
    const TestRun run(plan_of(std::move(workload), sessions,
                              kind == "bursty" ? 800s
                              : sessions == 0  ? 8s
                                               : 200s));
    ASSERT_GT(run.requests.size(), 8);
    double error_tokens = 0;
    for (size_t index = 0; index < run.requests.size(); ++index) {
      const Request& request = run.requests[index];
      EXPECT_LE(request.prompt.size() + request.reply_tokens, 6000);
      size_t longest = 0;
      for (size_t earlier = 0; earlier < index; ++earlier)
        longest = std::max(longest, shared_tokens(request, run.requests[earlier]));
      const uint32_t ideal = run.generator.recorder().calls()[request.id].ideal_tokens;
      EXPECT_GE(longest, ideal);
      error_tokens += static_cast<double>(longest) - ideal;
    }
    EXPECT_LT(error_tokens / static_cast<double>(run.requests.size()), 2);
  }
}

}  // namespace
}  // namespace reprise::workload

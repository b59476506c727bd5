#include "actors/scaler/scale_plan.hpp"

#include <gmock/gmock.h>

namespace reprise {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class Scaling : public testing::Test {
 protected:
  void use(uint32_t min_replicas, uint32_t max_replicas) {
    plan.emplace(ScalingConfig{.min_replicas = min_replicas,
                               .max_replicas = max_replicas,
                               .calls_per_worker = 10,
                               .names = {"a", "b", "c"}});
  }

  static Replica running(uint32_t sequences, uint32_t claimed_pages = 0) {
    Load load{{.block_tokens = 16, .pages = 1000}, WorkerState::serving};
    load.sequences = sequences;
    load.claimed_pages = claimed_pages;
    return {{load}};
  }

  /// All the orders of so many ticks.
  ScalePlan::Actions run_for(std::chrono::seconds span, bool has_had_a_call = false) {
    ScalePlan::Actions all;
    for (const Time end = now + span; now < end; now += 1s) {
      plan->observe(replicas, backlog, has_had_a_call, now);
      const auto [start, drain, release] = plan->act(replicas, now);
      all.start.insert(all.start.end(), start.begin(), start.end());
      all.drain.insert(all.drain.end(), drain.begin(), drain.end());
      all.release.insert(all.release.end(), release.begin(), release.end());
    }
    return all;
  }

  std::optional<ScalePlan> plan;
  ScalePlan::Replicas replicas;
  Backlog backlog;
  Time now = Time() + 1h;
};

TEST_F(Scaling, AFixedSizeIsStartedAndKeptWhateverTheWork) {
  use(2, 2);
  EXPECT_THAT(run_for(5s).start, ElementsAre("a", "b"));
  replicas = {{"a", running(99)}, {"b", running(99)}};
  EXPECT_THAT(run_for(60s).start, IsEmpty());
  replicas = {{"a", running(0)}, {"b", running(0)}};
  EXPECT_THAT(run_for(1h).drain, IsEmpty());
  replicas.erase("a");
  EXPECT_THAT(run_for(1s).start, ElementsAre("a"));
}

TEST_F(Scaling, OneQueuedCallWakesAFleetOfNoneAtOnce) {
  use(0, 3);
  EXPECT_THAT(run_for(60s).start, IsEmpty());
  backlog.queued = {1, 0, 0};
  EXPECT_THAT(run_for(1s).start, ElementsAre("a"));
  EXPECT_THAT(run_for(60s).start, IsEmpty());
}

TEST_F(Scaling, RunningAndQueuedCallsAddUpAndASpikeIsIgnored) {
  use(1, 3);
  replicas = {{"a", running(8)}};
  run_for(20s);
  backlog.queued = {0, 8, 0};
  EXPECT_THAT(run_for(2s).start, IsEmpty());
  EXPECT_THAT(run_for(60s).start, ElementsAre("b"));
}

TEST_F(Scaling, AFewLongContextsFillAWorker) {
  use(1, 3);
  replicas = {{"a", running(2, 900)}};
  EXPECT_THAT(run_for(20s).start, ElementsAre("b"));
}

TEST_F(Scaling, ItShrinksAfterTheHoldAndOneAtATimeFromTheLeastBusy) {
  use(0, 3);
  replicas = {{"a", running(2)}, {"b", running(0)}, {"c", running(1)}};
  EXPECT_THAT(run_for(300s).drain, IsEmpty());
  EXPECT_THAT(run_for(10s).drain, ElementsAre("b"));
  replicas.erase("b");
  const ScalePlan::Actions next = run_for(10s);
  EXPECT_THAT(next.release, ElementsAre("b"));
  EXPECT_THAT(next.drain, ElementsAre("c"));
}

TEST_F(Scaling, CallsThatComeAndGoBetweenTicksKeepTheLastReplica) {
  use(0, 3);
  replicas = {{"a", running(0)}};
  EXPECT_THAT(run_for(1h, true).drain, IsEmpty());
  EXPECT_THAT(run_for(310s).drain, ElementsAre("a"));
}

TEST_F(Scaling, OtherNodesCountAndAreLeftAlone) {
  use(0, 3);
  replicas = {{"fixed", running(9)}};
  EXPECT_THAT(run_for(60s).start, IsEmpty());
  replicas = {{"fixed", running(0)}};
  EXPECT_THAT(run_for(1h).drain, IsEmpty());
}

TEST_F(Scaling, AReplicaThatFailsOrNeverJoinsIsReplaced) {
  use(1, 3);
  EXPECT_THAT(run_for(1s).start, ElementsAre("a"));
  plan->start_failed("a", now);
  EXPECT_THAT(run_for(4s).start, IsEmpty());
  EXPECT_THAT(run_for(4s).start, ElementsAre("b"));
  const ScalePlan::Actions later = run_for(605s);
  EXPECT_THAT(later.release, ElementsAre("b"));
  EXPECT_THAT(later.start, ElementsAre("c"));
}

TEST_F(Scaling, ANodeThatIsLeftWithNoWorkerIsReplacedDrainedAndReleased) {
  use(1, 3);
  replicas = {{"a", running(0)}};
  run_for(1s);
  replicas["a"] = {};
  const ScalePlan::Actions actions = run_for(10s);
  EXPECT_THAT(actions.start, ElementsAre("b"));
  EXPECT_THAT(actions.drain, ElementsAre("a"));
  replicas = {{"b", running(0)}};
  EXPECT_THAT(run_for(10s).release, ElementsAre("a"));
}

TEST_F(Scaling, ANodeThatLinksAndNeverLoadsItsModelIsGivenUp) {
  use(1, 3);
  replicas["a"] = {};
  EXPECT_THAT(run_for(599s).start, IsEmpty());
  const ScalePlan::Actions actions = run_for(10s);
  EXPECT_THAT(actions.release, ElementsAre("a"));
  EXPECT_THAT(actions.start, ElementsAre("b"));
}

TEST_F(Scaling, AReplicaThatAnotherHasDrainedIsReleasedAndOneThatIsLostIsNot) {
  use(0, 3);
  replicas = {{"a", running(0)}, {"b", running(0)}, {"fixed", running(0)}};
  run_for(1s);
  for (const char* name : {"a", "fixed"}) plan->note_drain(name, false);
  replicas.clear();
  EXPECT_THAT(run_for(10s).release, ElementsAre("a"));
}

TEST_F(Scaling, AReplicaThatIsLostAsItIsToldToDrainIsStillReleased) {
  use(0, 3);
  replicas = {{"a", running(0)}};
  EXPECT_THAT(run_for(302s).drain, ElementsAre("a"));
  plan->drain_failed("a");
  replicas.clear();
  EXPECT_THAT(run_for(10s).release, ElementsAre("a"));
}

TEST_F(Scaling, AnUpstreamSatisfiesAStartUnderItsOwnName) {
  use(1, 3);
  run_for(1s);
  replicas["front/10.0.0.1:8000"] = {running(0).workers, true};
  run_for(1s);
  EXPECT_EQ(plan->status().starting, 0);
  EXPECT_EQ(plan->status().serving, 1);
}

}  // namespace
}  // namespace reprise

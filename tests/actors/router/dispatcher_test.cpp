#include "actors/router/dispatcher.hpp"

#include <gmock/gmock.h>

#include "actors/kv/tuning.hpp"
#include "actors/router/placement/baseline_policies.hpp"
#include "actors/router/placement/least_cost.hpp"
#include "actors/router/tuning.hpp"
#include "schema/limits.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Stage = JobReport::Stage;

Address worker_at(uint64_t number) {
  return {NodeId{1}, number};
}

/// The keys of `shared` blocks that everyone has, then of `own` blocks that only `owner` has.
std::vector<BlockKey> chain(uint64_t shared, uint64_t owner, uint64_t own) {
  std::vector<BlockKey> keys;
  keys.reserve(shared + own);
  for (uint64_t block = 0; block < shared + own; ++block) keys.push_back({block, block < shared ? 0 : owner});
  return keys;
}

class Routing : public testing::Test {
 protected:
  static constexpr Load idle = [] {
    Load load{
        {.block_tokens = 16, .pages = 1000, .context_tokens = 16'000, .max_sequences = 8, .step_tokens = 256},
        WorkerState::serving};
    load.fetch_s = {{0, 1e-6, 1e-5, 1e-5, 1e-4}};
    return load;
  }();

  void use(std::unique_ptr<RoutingPolicy> policy) {
    dispatcher.emplace("model", directory, std::move(policy));
  }
  void SetUp() override { use(std::make_unique<LeastCost>()); }

  void add_worker(uint64_t number, const std::vector<BlockKey>& blocks = {}, const Load& load = idle) {
    dispatcher->add_worker(worker_at(number), "worker-" + std::to_string(number));
    hold(number, blocks);
    report(number, load);
  }

  void hold(uint64_t worker, const std::vector<BlockKey>& blocks, Tier tier = Tier::device) {
    directory.apply(worker_at(worker), 0, true, std::array{BlockChanges{{}, tier, blocks}});
  }

  void report(uint64_t worker, const Load& load, uint64_t call = 0, Stage stage = Stage::ended,
              uint32_t generated = 0) {
    dispatcher->report(worker_at(worker), load, std::array{JobReport{{CallId{call}}, stage, 1, generated}},
                       now);
  }

  /// Each call has a session of its own, unless `job` names one.
  void enqueue(uint64_t call, const std::vector<BlockKey>& keys, RoutedJob job = {}) {
    job.id = {CallId{call}};
    if (!job.session) job.session = {NodeId{2}, call};
    job.tokens = static_cast<uint32_t>(keys.size() * 16 + 1);
    job.keys = keys;
    job.arrived = now;
    dispatcher->enqueue(std::move(job), now);
  }

  /// Each result as `call:worker` or `call:error code`.
  std::vector<std::string> decide() {
    std::vector<std::string> results;
    for (const auto& [id, outcome] : dispatcher->decide(now)) {
      results.push_back(std::to_string(std::to_underlying(id.call)) + ":" +
                        (outcome ? std::to_string(outcome->worker.actor) : outcome.error().code()));
      if (outcome) last = *outcome;
    }
    return results;
  }

  static Load with_sequences(uint32_t sequences, uint32_t max_sequences) {
    Load load = idle;
    load.sequences = sequences;
    load.max_sequences = max_sequences;
    return load;
  }

  static RoutedJob agent(uint64_t flow, uint64_t tenant = 0) {
    return {.flow = {tenant, CallClass::agent, flow}};
  }

  BlockDirectory directory;
  std::optional<Dispatcher> dispatcher;
  Time now = Time() + 1h;
  Assignment last;
};

TEST_F(Routing, ConversationsWithOneSystemPromptEachFindTheirOwnHistory) {
  add_worker(1, chain(125, 'a', 187));
  add_worker(2, chain(125, 'b', 187));
  enqueue(1, chain(125, 'b', 190));
  enqueue(2, chain(125, 'a', 190));
  EXPECT_THAT(decide(), ElementsAre("1:2", "2:1"));
}

TEST(FloodDetector, NeedsAnotherFlowsInteractiveRequestAndAPrefillInProgress) {
  const Flow flood{0, CallClass::agent, 1};
  FloodDetector floods;
  floods.arrived({0, CallClass::interactive, 1}, {});
  floods.prefill_began(flood);
  EXPECT_FALSE(floods.is_flooding(flood, 8, {}));
  floods.arrived({0, CallClass::interactive, 2}, {});
  floods.arrived({0, CallClass::interactive, 1}, {});
  EXPECT_TRUE(floods.is_flooding(flood, 8, {}));
  EXPECT_FALSE(floods.is_flooding(flood, 2, {}));
  EXPECT_FALSE(floods.is_flooding(flood, 8, Time() + 61s));
  floods.prefill_ended(flood);
  EXPECT_FALSE(floods.is_flooding(flood, 8, {}));
}

TEST(Pages, JobsSplitThePriceOfThoseThatTheyShare) {
  Load full{{.block_tokens = 16, .pages = 1000, .step_tokens = 256}};
  full.sequences = 8;
  full.claimed_pages = 900;
  const auto cost_among = [&](uint32_t sharers) {
    Candidate worker{"worker", full, full.cost, {{8000}}};
    worker.sharers = sharers;
    return predicted_s({.tokens = 8001, .reply_tokens = 100}, worker);
  };
  EXPECT_LT(cost_among(1), cost_among(0));
  EXPECT_LT(cost_among(7), cost_among(1));
}

TEST_F(Routing, TheDeviceIsNearerThanTheHostTier) {
  add_worker(1);
  add_worker(2, chain(0, 'a', 100));
  add_worker(3);
  hold(1, chain(0, 'a', 100), Tier::host);
  enqueue(1, chain(0, 'a', 100));
  EXPECT_THAT(decide(), ElementsAre("1:2"));
}

TEST_F(Routing, UnrelatedCallsSpreadBeforeAnyWorkerReports) {
  add_worker(1);
  add_worker(2);
  enqueue(1, chain(0, 'a', 100));
  enqueue(2, chain(0, 'b', 100));
  EXPECT_THAT(decide(), ElementsAre("1:1", "2:2"));
}

TEST_F(Routing, ALongPromptWaitsForWhicheverWorkerIsFreeFirst) {
  add_worker(1);
  add_worker(2);
  for (const uint64_t call : {1, 2, 3}) enqueue(call, chain(0, call, 300));
  enqueue(4, chain(0, 4, 2));
  EXPECT_THAT(decide(), ElementsAre("1:1", "2:2", "4:1"));
  report(2, idle, 2);
  EXPECT_THAT(decide(), ElementsAre("3:2"));
}

TEST_F(Routing, ForksWaitForTheirPrefixAndThenSpreadByFetching) {
  add_worker(1);
  add_worker(2);
  for (const uint64_t call : {1, 2, 3}) enqueue(call, chain(100, call, 10));
  EXPECT_THAT(decide(), ElementsAre("1:1"));
  hold(1, chain(100, 1, 10));
  report(1, with_sequences(1, 8), 1, Stage::prefilled);
  const auto results = decide();
  EXPECT_THAT(results, testing::Contains("2:2"));
  EXPECT_EQ(results.size(), 2U);
}

TEST_F(Routing, AForkGoesOnWhenItsLeaderIsCancelled) {
  add_worker(1);
  for (const uint64_t call : {1, 2}) enqueue(call, chain(100, call, 10));
  EXPECT_THAT(decide(), ElementsAre("1:1"));
  report(1, idle, 1);
  EXPECT_THAT(decide(), ElementsAre("2:1"));
}

TEST_F(Routing, AJobLeavesABusyWorkerIfItsBlocksCanFollowQuickly) {
  add_worker(1, chain(0, 'a', 200), with_sequences(8, 8));
  add_worker(2);
  enqueue(1, chain(0, 'a', 200), agent(1));
  now += 100ms;
  EXPECT_THAT(decide(), ElementsAre("1:2"));
  ASSERT_EQ(last.routing_hints.sources.size(), 1U);
  EXPECT_EQ(last.routing_hints.sources[0].blocks, 200U);
  EXPECT_THAT(last.routing_hints.sources[0].peers, ElementsAre(worker_at(1)));
}

TEST_F(Routing, OverASlowLinkItWaitsOnlyWhileThatSeemsQuicker) {
  Load far = idle;
  far.fetch_s[Tier::peer] = 1;
  add_worker(1, chain(0, 'a', 200), with_sequences(8, 8));
  add_worker(2, {}, far);
  enqueue(1, chain(0, 'a', 200), agent(1));
  now += 1s;
  EXPECT_THAT(decide(), IsEmpty());
  now += 3s;
  EXPECT_THAT(decide(), ElementsAre("1:2"));
}

TEST_F(Routing, JobsWaitForRoomAndLeaveInFairOrder) {
  add_worker(1, {}, with_sequences(0, 1));
  for (const uint64_t call : {1, 2, 3}) enqueue(call, chain(0, call, 10), agent('f'));
  enqueue(4, chain(0, 4, 10), agent('q'));
  EXPECT_THAT(decide(), ElementsAre("1:1"));
  EXPECT_THAT(decide(), IsEmpty());
  report(1, with_sequences(0, 1), 1);
  EXPECT_THAT(decide(), ElementsAre("4:1"));
}

TEST_F(Routing, AmongFlowsInCreditInteractiveRequestsGoFirstThenWarmPromptsThenTheLeastServed) {
  const Load one_slot = with_sequences(0, 1);
  add_worker(1, chain(0, 'w', 5), one_slot);
  enqueue(9, chain(0, 9, 1), agent('o'));
  decide();
  report(1, with_sequences(2, 1), 9);
  enqueue(8, chain(0, 8, 1), agent('o'));
  now += 1s;
  report(1, one_slot);
  EXPECT_THAT(decide(), ElementsAre("8:1"));
  dispatcher->report(worker_at(1), with_sequences(2, 1), std::array{JobReport{{CallId{8}}, Stage::ended}},
                     now);

  enqueue(1, chain(0, 1, 5), agent('o'));
  enqueue(2, chain(0, 2, 5), agent('n'));
  enqueue(3, chain(0, 'w', 5), agent('w'));
  enqueue(4, chain(0, 4, 5));
  for (const uint64_t call : {4, 3, 2, 1}) {
    report(1, one_slot);
    EXPECT_THAT(decide(), ElementsAre(std::to_string(call) + ":1"));
    dispatcher->report(worker_at(1), with_sequences(2, 1),
                       std::array{JobReport{{CallId{call}}, Stage::ended}}, now);
  }
}

TEST_F(Routing, AnInteractiveRequestGoesToAFullWorkerAndAnAgentDoesNot) {
  add_worker(1, {}, with_sequences(0, 1));
  enqueue(1, chain(0, 1, 2), agent(1));
  EXPECT_THAT(decide(), ElementsAre("1:1"));
  enqueue(2, chain(0, 2, 2), agent(2));
  enqueue(3, chain(0, 3, 2));
  EXPECT_THAT(decide(), ElementsAre("3:1"));
}

TEST_F(Routing, AnUnclassedFlowWithManyCallsInFlightIsAnAgent) {
  add_worker(1);
  for (uint64_t call = 0; call <= tuning::max_interactive_calls; ++call) {
    enqueue(call, chain(0, call + 1, 1), {.class_is_inferred = true});
    decide();
    EXPECT_EQ(last.routing_hints.call_class,
              call < tuning::max_interactive_calls ? CallClass::interactive : CallClass::agent);
  }
  enqueue(9, chain(0, 9, 1));
  decide();
  EXPECT_EQ(last.routing_hints.call_class, CallClass::interactive);
}

TEST_F(Routing, ThePlainPoliciesDoAsTheirNamesSay) {
  const auto workers_for = [&](std::unique_ptr<RoutingPolicy> policy) {
    use(std::move(policy));
    add_worker(1, chain(0, 'a', 1), with_sequences(3, 8));
    add_worker(2);
    std::string workers;
    for (uint64_t call = 1; call <= 4; ++call) {
      enqueue(call, chain(0, 'a', 1), {.session = {NodeId{2}, 1}});
      workers += decide().at(0).back();
      EXPECT_THAT(last.routing_hints.sources, IsEmpty());
    }
    return workers;
  };
  EXPECT_EQ(workers_for(make_round_robin(false)), "2121");
  EXPECT_EQ(workers_for(make_least_loaded(false)).substr(0, 3), "222");
  EXPECT_THAT(workers_for(make_sticky_sessions(false)), testing::AnyOf("1111", "2222"));
}

TEST_F(Routing, ATenantsCallsInFlightAreLimitedUntilOneEnds) {
  add_worker(1);
  const RoutedJob limited{.flow = {.tenant = 1}, .quota = {.calls = 2}};
  for (const uint64_t call : {1, 2}) enqueue(call, chain(0, call, 1), limited);
  decide();
  EXPECT_THAT(error_of([&] { enqueue(3, {}, limited); }), HasSubstr("2 calls in flight"));
  EXPECT_EQ(error_of([&] { enqueue(4, {}, {.flow = {.tenant = 2}, .quota = {.calls = 2}}); }), "(no error)");
  report(1, idle, 1);
  EXPECT_EQ(error_of([&] { enqueue(5, {}, limited); }), "(no error)");
  dispatcher->on_peer_down(worker_at(1), now);
  EXPECT_EQ(error_of([&] { enqueue(6, {}, limited); }), "(no error)");
}

TEST_F(Routing, ACallIsInFlightUntilItsLastChoiceEndsAndIsRefusedWhole) {
  add_worker(1);
  const auto send = [&](uint64_t call, uint32_t choice) {
    return error_of([&] {
      dispatcher->enqueue({.id = {CallId{call}, choice}, .tokens = 1, .quota = {.calls = 1}, .arrived = now},
                          now);
    });
  };
  EXPECT_EQ(send(1, 0) + send(1, 1), "(no error)(no error)");
  decide();
  report(1, idle, 1);
  EXPECT_THAT(send(2, 0), HasSubstr("1 calls in flight"));
  EXPECT_THAT(send(2, 1), HasSubstr("refused"));
}

TEST_F(Routing, TokensAMinuteCountPromptsAndRepliesAndSayWhenToReturn) {
  add_worker(1);
  const RoutedJob limited{.quota = {.tokens_per_minute = 600}};
  enqueue(1, chain(0, 1, 25), limited);
  decide();
  report(1, idle, 1, Stage::ended, 199);
  EXPECT_THAT(error_of([&] { enqueue(2, chain(0, 2, 10), limited); }), HasSubstr("try again in 16.10"));
  now += 16200ms;
  EXPECT_EQ(error_of([&] { enqueue(3, chain(0, 3, 10), limited); }), "(no error)");
  now += 1min;
  EXPECT_EQ(error_of([&] { enqueue(4, chain(0, 4, 100), limited); }), "(no error)")
      << "larger than the bucket";
}

TEST_F(Routing, ANewSessionIsHeldWhileTheWorkingSetIsFullButNotForLongNorOnAnIdleWorker) {
  add_worker(1);
  const auto turn = [&](uint64_t call, uint64_t session, uint64_t tenant = 0) {
    RoutedJob job = agent(session, tenant);
    job.session = {NodeId{2}, session};
    job.retention = tuning::agent_retention;
    enqueue(call, chain(0, session, 300), job);
    const bool went = !decide().empty();
    report(1, idle, call);
    return went;
  };
  EXPECT_TRUE(turn(1, 1) && turn(2, 2) && turn(3, 1) && turn(4, 2));
  EXPECT_FALSE(last.routing_hints.ignores_retention);
  EXPECT_TRUE(turn(5, 3));
  EXPECT_TRUE(last.routing_hints.ignores_retention);

  enqueue(99, {});
  decide();
  EXPECT_FALSE(turn(6, 3));
  EXPECT_TRUE(turn(7, 1)) << "a member goes on";
  EXPECT_TRUE(turn(8, 4, 9)) << "and so does another tenant";
  now += tuning::max_session_hold - 1s;
  EXPECT_THAT(decide(), IsEmpty());
  now += 1s;
  EXPECT_THAT(decide(), ElementsAre("6:1"));
}

TEST_F(Routing, ASessionThatMovesHandsOverItsOwnBlocksOnceItHasAToken) {
  use(make_round_robin(true));
  add_worker(1, chain(10, 0, 0));
  add_worker(2, chain(10, 0, 0));
  RoutedJob job = agent(1);
  job.session = {NodeId{2}, 1};
  job.retention = tuning::agent_retention;
  enqueue(1, chain(10, 'a', 5), job);
  EXPECT_THAT(decide(), ElementsAre("1:2"));
  report(2, idle, 1, Stage::ended, 8);
  enqueue(2, chain(10, 'a', 7), job);
  EXPECT_THAT(decide(), ElementsAre("2:1"));
  report(1, idle, 2, Stage::received);
  EXPECT_THAT(dispatcher->take_session_moves(), IsEmpty());

  report(1, idle, 2, Stage::prefilled, 1);
  const std::vector<SessionMove> session_moves = dispatcher->take_session_moves();
  ASSERT_EQ(session_moves.size(), 1);
  EXPECT_EQ(session_moves[0].former_worker, worker_at(2));
  EXPECT_TRUE(std::ranges::equal(session_moves[0].keys, chain(10, 'a', 7) | std::views::drop(10)));
}

TEST(JobQueue, ALoneCallThatIsOverdueGoesFirstButOnlyWithinItsTenantsTurn) {
  JobQueue queue;
  const auto add = [&](uint64_t call, const Flow& flow) {
    queue.add({.job = {.id = {CallId{call}}, .flow = flow}});
  };
  const auto first_at = [&](Duration waited) {
    return queue.ready_jobs(1, Time() + waited).front().queued->job.id.call;
  };
  const Flow debtor{1, CallClass::agent, 1};
  add(1, debtor);
  for (const uint64_t call : {2, 3}) add(call, {1, CallClass::agent, 2});
  queue.charge(debtor, 100);
  EXPECT_EQ(first_at(tuning::overdue_wait - 1s), CallId{2});
  EXPECT_EQ(first_at(tuning::overdue_wait), CallId{1});

  for (const uint64_t call : {4, 5}) add(call, {2, CallClass::agent, 1});
  queue.charge(debtor, 100);
  EXPECT_EQ(first_at(tuning::overdue_wait), CallId{4});
}

TEST_F(Routing, ACancelledJobNeverLeavesWhicheverCameFirst) {
  enqueue(1, chain(0, 'a', 1));
  dispatcher->cancel({CallId{1}});
  dispatcher->cancel({CallId{2}});
  EXPECT_EQ(error_of([&] { enqueue(2, chain(0, 'a', 1)); }), "the job was cancelled");
  add_worker(1);
  EXPECT_THAT(decide(), ElementsAre("1:cancelled"));
}

TEST_F(Routing, AJobThatHasQueuedLongStillWaitsForItsWorkerToReturn) {
  add_worker(1);
  enqueue(1, chain(0, 'a', 1));
  dispatcher->on_peer_down(worker_at(1), now += 1min);
  now += 5s;
  EXPECT_THAT(decide(), IsEmpty());
  add_worker(2);
  EXPECT_THAT(decide(), ElementsAre("1:2"));
}

TEST_F(Routing, RefusesWhatCannotRun) {
  enqueue(1, chain(0, 'a', 1));
  now += limits::wait_for_member;
  EXPECT_THAT(decide(), ElementsAre("1:no_worker"));
  add_worker(1);
  EXPECT_THAT(error_of([&] { enqueue(4, chain(0, 'a', 1000)); }), HasSubstr("prompt is too long"));
}

TEST_F(Routing, AFullQueueRejectsTheHeaviestFlowAndNotTheNewcomer) {
  uint64_t call = 0;
  while (call < limits::queued_jobs_per_flow) enqueue(++call, {}, agent('f'));
  EXPECT_THAT(error_of([&] { enqueue(9999, {}, agent('f')); }), HasSubstr("send fewer at once"));
  while (call < limits::queued_jobs) {
    ++call;
    enqueue(call, {}, agent(call % 7));
  }
  enqueue(++call, {}, agent('q'));
  EXPECT_THAT(decide(), ElementsAre("1024:overloaded"));
}

}  // namespace
}  // namespace reprise

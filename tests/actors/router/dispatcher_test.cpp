#include "actors/router/dispatcher.hpp"

#include <gmock/gmock.h>

#include "actors/router/least_cost.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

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
  static constexpr Load idle{.block_tokens = 16, .pages = 1000, .context_tokens = 16'000, .max_sequences = 8};

  void add_worker(uint64_t number, const std::vector<BlockKey>& blocks = {}, const Load& load = idle) {
    dispatcher.add_worker(worker_at(number), WorkerView("worker", "model"));
    dispatcher.worker(worker_at(number))->apply(0, true, {.stored = blocks});
    dispatcher.worker(worker_at(number))->report(load, {});
  }

  void enqueue(uint64_t call, const std::vector<BlockKey>& keys, uint64_t flow = 0) {
    dispatcher.enqueue({.id = {CallId{call}},
                        .flow = {.id = flow},
                        .model = "model",
                        .tokens = static_cast<uint32_t>(keys.size() * 16 + 1),
                        .keys = keys,
                        .arrived = now});
  }

  /// Each verdict as `call:worker` or `call:error code`.
  std::vector<std::string> decide() {
    std::vector<std::string> verdicts;
    for (const auto& [id, outcome] : dispatcher.decide(now)) {
      verdicts.push_back(std::to_string(std::to_underlying(id.call)) + ":" +
                         (outcome ? std::to_string(outcome->worker.actor) : outcome.error().code()));
    }
    return verdicts;
  }

  Dispatcher dispatcher{std::make_unique<LeastCost>()};
  Time now;
};

TEST_F(Routing, ConversationsWithOneSystemPromptEachFindTheirOwnHistory) {
  add_worker(1, chain(125, 'a', 187));
  add_worker(2, chain(125, 'b', 187));
  enqueue(1, chain(125, 'b', 190));
  enqueue(2, chain(125, 'a', 190));
  EXPECT_THAT(decide(), ElementsAre("1:2", "2:1"));
}

TEST_F(Routing, UnrelatedCallsSpreadBeforeAnyWorkerReports) {
  add_worker(1);
  add_worker(2);
  enqueue(1, chain(0, 'a', 100));
  enqueue(2, chain(0, 'b', 100));
  EXPECT_THAT(decide(), ElementsAre("1:1", "2:2"));
}

TEST_F(Routing, JobsWaitForRoomAndLeaveInFairOrder) {
  Load one_slot = idle;
  one_slot.max_sequences = 1;
  add_worker(1, {}, one_slot);
  for (const uint64_t call : {1, 2, 3}) enqueue(call, chain(0, call, 10), 'f');
  enqueue(4, chain(0, 4, 10), 'q');
  EXPECT_THAT(decide(), ElementsAre("1:1"));
  EXPECT_THAT(decide(), IsEmpty());
  dispatcher.worker(worker_at(1))->report(one_slot, std::array{AttemptId{CallId{1}}});
  EXPECT_THAT(decide(), ElementsAre("4:1"));
}

TEST_F(Routing, AJobWaitsForAFullWarmWorkerOnlyWhileThatSeemsQuicker) {
  Load full = idle;
  full.sequences = full.max_sequences;
  add_worker(1, chain(0, 'a', 200), full);
  add_worker(2);
  enqueue(1, chain(0, 'a', 200));
  EXPECT_THAT(decide(), IsEmpty());
  now += 4s;
  EXPECT_THAT(decide(), ElementsAre("1:2"));
}

TEST_F(Routing, AGapInTheEventsAsksForOneSnapshot) {
  add_worker(1, chain(0, 'a', 10));
  WorkerView& view = *dispatcher.worker(worker_at(1));
  EXPECT_TRUE(view.apply(1, false, {.removed = {chain(0, 'a', 10)[4]}}));
  const auto keys = chain(0, 'a', 10);
  EXPECT_EQ(view.appraise({.tokens = 161, .keys = keys}).cached_tokens, 64U);
  EXPECT_FALSE(view.apply(3, false, {}));
  EXPECT_TRUE(view.apply(4, false, {}));
  view.apply(4, true, {.stored = chain(0, 'a', 1)});
  EXPECT_EQ(view.appraise({.tokens = 161, .keys = keys}).cached_tokens, 16U);
}

TEST_F(Routing, ACancelledJobNeverLeavesWhicheverCameFirst) {
  enqueue(1, chain(0, 'a', 1));
  dispatcher.cancel({CallId{1}});
  dispatcher.cancel({CallId{2}});
  EXPECT_EQ(error_of([&] { enqueue(2, chain(0, 'a', 1)); }), "the job was cancelled");
  add_worker(1);
  EXPECT_THAT(decide(), ElementsAre("1:cancelled"));
}

TEST_F(Routing, AJobThatHasQueuedLongStillWaitsForItsWorkerToReturn) {
  add_worker(1);
  enqueue(1, chain(0, 'a', 1));
  dispatcher.expire(now += 1min);
  dispatcher.lose(worker_at(1));
  dispatcher.expire(now += 5s);
  add_worker(2);
  EXPECT_THAT(decide(), ElementsAre("1:2"));
}

TEST_F(Routing, RefusesWhatCannotRunAndAFloodBeforeOthers) {
  enqueue(1, chain(0, 'a', 1));
  dispatcher.expire(now += limits::wait_for_member);
  EXPECT_THAT(decide(), ElementsAre("1:no_worker"));

  for (uint64_t call = 0; call < limits::queued_jobs_per_flow; ++call) enqueue(10 + call, {}, 'f');
  EXPECT_THAT(error_of([&] { enqueue(2, {}, 'f'); }), testing::HasSubstr("send fewer at once"));
  EXPECT_EQ(error_of([&] { enqueue(3, {}, 'q'); }), "(no error)");

  add_worker(1);
  EXPECT_THAT(error_of([&] { enqueue(4, chain(0, 'a', 1000)); }), testing::HasSubstr("prompt is too long"));
}

}  // namespace
}  // namespace reprise

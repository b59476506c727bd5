#include "schema/fair_queue.hpp"

#include <gmock/gmock.h>

#include <map>

#include "schema/lane_queue.hpp"

namespace reprise {
namespace {

using testing::ElementsAre;

/// Items are names; each backlogged name is put back after it is served.
class Backlog {
 public:
  void add(char name, const Flow& flow, double cost = 1) {
    entries_[name] = {flow, cost};
    queue_.push(flow, name);
  }

  std::map<char, double> serve(int turns) {
    std::map<char, double> service;
    for (int turn = 0; turn < turns; ++turn) {
      char served = 0;
      queue_.take([&](char name) { return entries_[served = name].second; });
      service[served] += entries_[served].second;
      queue_.push(entries_[served].first, served);
    }
    return service;
  }

 private:
  FairQueue<char> queue_;
  std::map<char, std::pair<Flow, double>> entries_;
};

std::vector<int> drain(FairQueue<int>& queue) {
  std::vector<int> order;
  while (queue.take([&](int item) { return order.push_back(item), 1.0; })) {
  }
  return order;
}

TEST(FairQueue, FlowsGetEqualServiceWhateverTheirItemsCost) {
  Backlog backlog;
  backlog.add('a', {.id = 1}, 1);
  backlog.add('b', {.id = 2}, 10);
  auto service = backlog.serve(1100);
  EXPECT_NEAR(service['a'], service['b'], 10);
}

TEST(FairQueue, ATenantGainsNothingByHavingMoreFlows) {
  Backlog backlog;
  backlog.add('a', {.tenant = 1});
  for (const char name : {'x', 'y', 'z'}) backlog.add(name, {.tenant = 2, .id = static_cast<uint64_t>(name)});
  auto service = backlog.serve(600);
  EXPECT_EQ(service['a'], 300);
  EXPECT_EQ(service['x'], 100);
}

TEST(FairQueue, ClassesAreWeightedAndNoneStarves) {
  Backlog backlog;
  backlog.add('i', {.call_class = CallClass::interactive});
  backlog.add('a', {.call_class = CallClass::agent});
  backlog.add('b', {.call_class = CallClass::batch});
  auto service = backlog.serve(2100);
  EXPECT_NEAR(service['i'], 1600, 2);
  EXPECT_NEAR(service['a'], 400, 2);
  EXPECT_NEAR(service['b'], 100, 2);
}

TEST(FairQueue, IdleTimeEarnsNoCredit) {
  Backlog backlog;
  backlog.add('a', {.id = 1});
  backlog.serve(1000);
  backlog.add('b', {.id = 2});
  EXPECT_NEAR(backlog.serve(100)['b'], 50, 1);
}

TEST(FairQueue, AFlowKeepsItsOrderAndUnfinishedWorkGoesFirst) {
  FairQueue<int> queue;
  for (const int item : {1, 2, 3}) queue.push({}, item);
  queue.put_back({}, 0);
  EXPECT_THAT(drain(queue), ElementsAre(0, 1, 2, 3));
}

TEST(FairQueue, DeclinedItemsStayAndErasedOnesGo) {
  FairQueue<int> queue;
  for (const int item : {1, 2, 3, 4}) queue.push({.id = static_cast<uint64_t>(item % 2)}, item);
  EXPECT_TRUE(queue.take([](int item) { return item == 4 ? std::optional(0.0) : std::nullopt; }));
  EXPECT_EQ(queue.erase_if([](int item) { return item == 2; }), 1U);
  EXPECT_EQ(queue.size({.id = 0}), 0U);
  EXPECT_THAT(drain(queue), ElementsAre(1, 3));
}

TEST(FairQueue, ManyPassingFlowsLoseNothing) {
  FairQueue<int> queue;
  for (int flow = 0; flow < 5000; ++flow) {
    queue.push({.tenant = static_cast<uint64_t>(flow % 700), .id = static_cast<uint64_t>(flow)}, flow);
    ASSERT_THAT(drain(queue), ElementsAre(flow));
  }
}

TEST(LaneQueue, ControlOvertakesAndAQuietFlowIsNextInLine) {
  LaneQueue<int> queue;
  for (int item = 100; item < 200; ++item) queue.push(Lane::data, {.id = 1}, 8, item);
  queue.push(Lane::data, {.id = 2}, 8, 2);
  queue.push(Lane::control, {}, 8, 1);
  EXPECT_EQ(queue.pop(), 1);
  EXPECT_EQ(queue.pop(), 100);
  EXPECT_EQ(queue.pop(), 2);
}

TEST(LaneQueue, OnlyNewWorkIsRefusedAndTheFloodFirst) {
  LaneQueue<int> queue({.items = 4, .items_per_flow = 2, .bytes = 100});
  for (const int item : {1, 2}) queue.push(Lane::data, {.id = 1}, 10, item);
  EXPECT_FALSE(queue.has_room(Lane::data, {.id = 1}, 10));
  EXPECT_TRUE(queue.has_room(Lane::data, {.id = 2}, 10));
  EXPECT_FALSE(queue.has_room(Lane::data, {.id = 2}, 90));
  EXPECT_TRUE(queue.has_room(Lane::stream, {.id = 1}, 90));
  EXPECT_TRUE(queue.has_room(Lane::control, {.id = 1}, 90));
  queue.pop();
  EXPECT_TRUE(queue.has_room(Lane::data, {.id = 1}, 90));
}

}  // namespace
}  // namespace reprise

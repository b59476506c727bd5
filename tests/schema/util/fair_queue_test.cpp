#include "schema/util/fair_queue.hpp"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "schema/util/lane_queue.hpp"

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

TEST(FairQueue, WeightsComeWithTheWork) {
  Backlog backlog;
  for (const uint16_t weight : {1, 2, 4})
    backlog.add(static_cast<char>('0' + weight), {.tenant = weight, .weights = {weight}});
  auto service = backlog.serve(700);
  EXPECT_NEAR(service['1'], 100, 1);
  EXPECT_NEAR(service['4'], 400, 1);
}

TEST(FairQueue, AStreamOfMadeUpFlowsStarvesNoOldOne) {
  FairQueue<int> queue;
  queue.charge({.id = 1}, 10);
  queue.push({.id = 1}, 1);
  int served = 0;
  int turns = 0;
  for (; served != 1 && turns < 1000; ++turns) {
    queue.push({.id = static_cast<uint64_t>(turns) + 2}, 0);
    queue.take([&](int item) { return served = item, 1.0; });
  }
  EXPECT_LT(turns, 50);
}

TEST(FairQueue, ATenantsHeaviestFlowIsFoundByWeightAtEachLevel) {
  FairQueue<int> queue;
  for (const int item : {1, 2, 3, 4, 5}) queue.push({.tenant = 1}, item);
  for (const int item : {6, 7}) queue.push({.tenant = 2, .id = 1}, item);
  queue.push({.tenant = 2, .id = 2}, 8);
  EXPECT_EQ(queue.newest_of_heaviest({.tenant = 2}), 7);
  queue.push({.tenant = 2, .call_class = CallClass::batch}, 9);
  EXPECT_EQ(queue.newest_of_heaviest({.tenant = 2}), 9);
}

/// The bound in docs/reference/fairness.md. Two siblings always have work, others come and go, and the caller
/// always prefers the first of the two while it is in credit. Returns the widest gap over any span, as a
/// share of the bound.
double widest_gap(uint64_t seed) {
  constexpr double quantum = 0.5;
  constexpr double largest_cost = 1;
  std::mt19937_64 random(seed);
  const auto weight = [&] { return static_cast<uint16_t>(1 + random() % 8); };
  const size_t level = seed % 3;
  std::vector<Flow> flows(6, {.weights = {1, {weight(), weight(), weight()}}});
  for (uint64_t index = 0; index < flows.size(); ++index) {
    flows[index].id = index;
    if (level == 0) flows[index] = {.tenant = index, .weights = {weight()}};
    if (level == 1) flows[index].call_class = static_cast<CallClass>(std::min<uint64_t>(index, 2));
  }
  const auto weight_of = [&](const Flow& flow) {
    return level == 1 ? flow.class_weight() : flow.tenant_weight();
  };

  FairQueue<size_t> queue(quantum);
  for (const size_t index : {0, 1}) queue.push(flows[index], index);
  double lead = 0;
  std::vector<double> leads{0};
  for (int turn = 0; turn < 2000; ++turn) {
    if (const size_t other = 2 + random() % 12; other < flows.size()) queue.push(flows[other], other);
    std::vector<size_t> within_fair_share;
    queue.visit([&](size_t index, bool has_credit) {
      if (has_credit) within_fair_share.push_back(index);
      return false;
    });
    const size_t served = std::ranges::contains(within_fair_share, 0U)
                              ? 0
                              : within_fair_share[random() % within_fair_share.size()];
    const double cost = largest_cost * std::generate_canonical<double, 32>(random);
    queue.charge(flows[served], cost);
    if (served > 1) queue.erase(flows[served], served);
    if (served <= 1) leads.push_back(lead += (served == 0 ? cost : -cost) / weight_of(flows[served]));
  }
  const auto [lowest, highest] = std::ranges::minmax(leads);
  return (highest - lowest) /
         ((quantum + largest_cost) * (1 / weight_of(flows[0]) + 1 / weight_of(flows[1])));
}

TEST(FairQueue, TheGapBetweenTwoBackloggedSiblingsStaysWithinItsBound) {
  double widest = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const double gap = widest_gap(seed);
    EXPECT_LE(gap, 1) << "seed " << seed;
    widest = std::max(widest, gap);
  }
  EXPECT_GT(widest, 0.7) << "the bound is not slack";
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

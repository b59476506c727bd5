// The link protocol's timing rules, on the in-memory network's virtual clock.

#include <random>

#include "schema/limits.hpp"
#include "tests/transport/testbed.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Timing : public testing::Test {
 protected:
  VirtualTestbed bed;
  std::unique_ptr<TestNode> first = bed.start("one");
  std::unique_ptr<TestNode> second = bed.start("two");
  TestNode& one = *first;
  TestNode& two = *second;
};

TEST_F(Timing, AnIdleLinkStaysUpThroughAShortPartition) {
  ASSERT_TRUE(bed.link(one, two));
  bed.run_for(1min);
  bed.network.partition("one", "two");
  one->send(two.id(), numbered(1));
  bed.run_for(2s);
  EXPECT_EQ(two.count(frames), 0);
  bed.network.heal("one", "two");
  bed.run_for(1min);
  EXPECT_EQ(two.count(frames), 1);
  EXPECT_EQ(one.count(downs) + two.count(downs), 0);
}

TEST_F(Timing, APartitionIsFoundInThreeSecondsAndHealsInOne) {
  ASSERT_TRUE(bed.link(one, two));
  for (size_t round = 1; round <= 20; ++round) {
    bed.network.partition("one", "two");
    bed.run_for(3s);
    ASSERT_EQ(one.count(downs) + two.count(downs), 2 * round);
    bed.run_for(round * 330ms);
    bed.network.heal("one", "two");
    bed.run_for(1s);
    ASSERT_EQ(one.count(ups) + two.count(ups), 2 * round + 2);
  }
  EXPECT_THAT(one.events(downs),
              testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(HasSubstr("silent"))));
}

TEST_F(Timing, AFrozenPeerIsFoundInThreeSecondsAndComesBack) {
  ASSERT_TRUE(bed.link(one, two));
  bed.network.freeze("two");
  EXPECT_LE(bed.time_until(one, downs, 1), 3s);
  bed.run_for(1min);
  EXPECT_EQ(two.count(downs), 0);
  bed.network.thaw("two");
  EXPECT_LE(bed.time_until(one, ups, 2), 1s);
  bed.run_for(10s);
  EXPECT_EQ(one.count(downs) + two.count(downs), 2);
}

TEST_F(Timing, NodesThatWereFrozenTogetherKeepTheirLink) {
  ASSERT_TRUE(bed.link(one, two));
  for (const auto* name : {"one", "two"}) bed.network.freeze(name);
  bed.run_for(1h);
  for (const auto* name : {"one", "two"}) bed.network.thaw(name);
  bed.run_for(10s);
  EXPECT_EQ(one.count(downs) + two.count(downs), 0);
}

TEST_F(Timing, ACrashIsSeenAtOnceAndNothingMoreLeaves) {
  ASSERT_TRUE(bed.link(one, two));
  two->send(one.id(), numbered(1));
  bed.network.crash("two");
  EXPECT_LE(bed.time_until(one, downs, 1), 1ms);
  bed.run_for(10s);
  EXPECT_EQ(one.count(frames) + two.count(downs), 0);
}

TEST_F(Timing, ARestartedNodeReplacesItsOldLinkAtOnce) {
  ASSERT_TRUE(bed.link(one, two));
  // The reset is lost, as when a machine loses power.
  bed.network.partition("one", "two");
  bed.network.crash("two");
  const auto again = bed.start("two", two.address());
  bed.network.heal("one", "two");
  (*again)->dial(one.address());
  EXPECT_LE(bed.time_until(one, ups, 2), 1ms);
  EXPECT_THAT(one.events(downs), ElementsAre("it restarted"));
  EXPECT_EQ(one->links().at(0).peer.id, again->id());
}

TEST_F(Timing, ALateListenerIsFoundInASecondUnlessDialingStopped) {
  one->dial("late:1");
  two->dial("late:1");
  bed.run_for(1min);
  two->stop_dialing("late:1");
  const auto late = bed.start("late", "late:1");
  EXPECT_LE(bed.time_until(one, ups, 1), 1s);
  one->stop_dialing("late:1");
  bed.run_for(1min);
  EXPECT_EQ(one->links().size(), 1);
  EXPECT_EQ(two.count(ups), 0);
}

TEST_F(Timing, ARefusalIsReportedOnceAndRetried) {
  auto outsider = bed.start("outsider", "outsider:1", "another");
  one->dial("outsider:1");
  bed.run_for(1min);
  EXPECT_EQ(one.count(refusals), 1);
  outsider.reset();
  const auto corrected = bed.start("outsider", "outsider:1");
  EXPECT_LE(bed.time_until(one, ups, 1), 3s);
}

TEST_F(Timing, ACorruptPacketClosesItsLinkOnly) {
  const auto third = bed.start("three");
  bed.network.corrupt_next_packet("one", "two");
  ASSERT_TRUE(bed.link(one, two) && bed.link(*third, two));
  bed.network.corrupt_next_packet("one", "two");
  one->send(two.id(), numbered(1));
  bed.run_for(1s);
  EXPECT_THAT(two.events(downs), ElementsAre(HasSubstr("malformed")));
  EXPECT_EQ(two.count(frames) + third->count(downs), 0);
  EXPECT_EQ(two->links().size(), 2);
}

TEST_F(Timing, AFloodDelaysOthersByOneWindowAndTripsNoHeartbeat) {
  constexpr double bytes_per_s = 10e6;
  bed.network.set_bandwidth(bytes_per_s);
  ASSERT_TRUE(bed.link(one, two));
  one->send(two.id(), numbered(1, Lane::data, 1, 8'000'000));
  Frame heavy = numbered(2, Lane::data, 1);
  heavy.bulk = one->allocate(limits::bulk_bytes);
  one->send(two.id(), heavy);
  bed.run_for(1s);

  const Seconds window(1.1 * limits::link_window_bytes / bytes_per_s);
  one->send(two.id(), numbered(3, Lane::control));
  EXPECT_LE(bed.time_until(two, frames, 1), window);
  one->send(two.id(), numbered(4, Lane::stream, 2));
  EXPECT_LE(bed.time_until(two, frames, 2), 1.5 * window);
  EXPECT_LE(bed.time_until(two, frames, 4), 7s);
  EXPECT_EQ(one.count(downs) + two.count(downs), 0);
}

TEST_F(Timing, CreditsBoundWhatAFrozenPeerIsSent) {
  ASSERT_TRUE(bed.link(one, two));
  bed.network.freeze("two");
  const Frame frame = numbered(1, Lane::data, 0, 1024);
  for (int sent = 0; sent < 1000; ++sent) one->send(two.id(), frame);
  bed.run_for(1s);
  const size_t still_queued = frame.body_owner.use_count() - 1;
  const size_t fitting = limits::link_window_bytes / frame.body.size();
  EXPECT_NEAR(1000 - still_queued, fitting, 2);
  bed.network.thaw("two");
  EXPECT_TRUE(bed.await(two, frames, 1000));
}

/// Five nodes dial each other at once, suffer faults drawn from `seed`, and recover. Returns each node's
/// link-down reasons.
std::vector<std::vector<std::string>> run_with_faults(uint64_t seed) {
  VirtualTestbed bed(seed);
  bed.network.set_delay(seed * 1ms);
  std::vector<std::unique_ptr<TestNode>> nodes(5);
  for (size_t index = 0; index < nodes.size(); ++index) nodes[index] = bed.start(std::to_string(index));
  const auto for_each_pair = [&](const auto& action) {
    for (const auto& from : nodes) {
      for (const auto& to : nodes) action(*from, *to);
    }
  };
  for_each_pair([](TestNode& from, TestNode& to) { from->dial(to.address()); });
  bed.run_for(5s);
  for (const auto& node : nodes)
    EXPECT_EQ(std::pair(node->count(ups), node->count(downs)), std::pair(4UL, 0UL));

  std::mt19937_64 random(seed);
  for (int fault = 0; fault < 20; ++fault) {
    const std::string name = std::to_string(random() % 5);
    const std::string other = std::to_string(random() % 5);
    const uint64_t kind = random() % 3;
    if (kind == 0) bed.network.partition(name, other);
    if (kind == 1) bed.network.freeze(name);
    if (kind == 2) bed.network.corrupt_next_packet(name, other);
    for_each_pair([](TestNode& from, TestNode& to) { from->send(to.id(), numbered(1)); });
    bed.run_for(random() % 4000 * 1ms);
    bed.network.heal(name, other);
    bed.network.thaw(name);
  }
  bed.run_for(3s);

  std::vector<std::vector<std::string>> events;
  for (const auto& node : nodes) {
    EXPECT_EQ((*node)->links().size(), 4);
    events.push_back(node->events(downs));
  }
  return events;
}

TEST(Faults, AMeshRecoversAndASeedRepeatsItsRun) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    run_with_faults(seed);
  }
  EXPECT_EQ(run_with_faults(3), run_with_faults(3));
  EXPECT_NE(run_with_faults(3), run_with_faults(4));
}

}  // namespace
}  // namespace reprise

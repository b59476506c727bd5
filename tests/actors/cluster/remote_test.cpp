#include <gmock/gmock.h>

#include <random>

#include "tests/error_of.hpp"
#include "tests/support/scripted_actor.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

/// Runs each test with the peer on the same node, and on another.
class LocalAndRemote : public testing::TestWithParam<const char*> {
 protected:
  LocalAndRemote() {
    cluster.start("front");
    cluster.start("far");
    cluster.settle();
  }

  Address peer(const std::function<void(ScriptedActor&, uint32_t)>& behaviour = {}) {
    return ScriptedActor::start_on(cluster.node(GetParam()), theirs, [behaviour](ScriptedActor& scripted) {
      if (behaviour)
        scripted.on_number = [&scripted, behaviour](uint32_t number) { behaviour(scripted, number); };
    });
  }

  void act(std::function<void(ScriptedActor&)> script) {
    ScriptedActor::start_on(cluster.node("front"), ours, std::move(script));
    cluster.scheduler.run_for(10s);
  }

  std::string ask(const Address& server, const Message& question = ScriptedActor::number(20)) {
    std::string outcome;
    act([&](ScriptedActor& self) {
      self.request<wire::Credit>(server, question, 5s, [&](const Result<wire::Credit::Reader>& reply) {
        outcome += reply ? std::to_string(reply->getTokens()) : reply.error().code();
      });
    });
    return outcome;
  }

  ScriptedActor::Record ours;
  ScriptedActor::Record theirs;
  SimulatedCluster cluster;
};

TEST_P(LocalAndRemote, MessagesKeepTheirOrderFlowAndSender) {
  const Address receiver = peer();
  Address sender;
  act([&](ScriptedActor& self) {
    sender = self.self();
    for (const uint32_t number : {1, 2, 3})
      self.send(receiver, ScriptedActor::number(number, Lane::stream, 7));
  });
  ASSERT_THAT(theirs.numbers, ElementsAre(1, 2, 3));
  EXPECT_EQ(theirs.messages[0].sender, sender);
  EXPECT_EQ(theirs.messages[0].flow.id, 7U);
}

TEST_P(LocalAndRemote, ARequestEndsWithItsReplyAnErrorOrItsDeadline) {
  EXPECT_EQ(
      ask(peer([](ScriptedActor& self, uint32_t number) { self.reply(ScriptedActor::number(number + 1)); })),
      "21");
  EXPECT_EQ(ask(peer([](ScriptedActor&, uint32_t) { throw Error::overloaded("busy"); })), "overloaded");
  EXPECT_EQ(ask(peer([](ScriptedActor& self, uint32_t) { self.quit(); })), "unavailable");
  EXPECT_EQ(ask(peer()), "timeout");
  EXPECT_EQ(ask({cluster.node(GetParam()).node(), 999}), "unavailable");
}

TEST_P(LocalAndRemote, EachMonitorHearsOfAnEndOnce) {
  const Address target = peer();
  act([&](ScriptedActor& self) { self.monitor(target); });
  act([&](ScriptedActor& self) {
    self.monitor(target);
    self.after(1s, [&] { self.quit(); });
  });
  act([&](ScriptedActor& self) { self.monitor(target); });
  cluster.node(GetParam()).stop(target);
  act([&](ScriptedActor& self) { self.monitor(target); });
  EXPECT_THAT(ours.downs, ElementsAre(target, target, target));
}

TEST_P(LocalAndRemote, BulkMemoryGoesWithItsMessage) {
  Message message = ScriptedActor::number(1);
  message.bulk = cluster.node("front").allocate_bulk(1 << 20);
  std::ranges::fill(message.bulk.bytes(), std::byte{7});
  const auto count_sevens = [](ScriptedActor& self, uint32_t) {
    self.reply(ScriptedActor::number(std::ranges::count(self.message().bulk.bytes(), std::byte{7})));
  };
  EXPECT_EQ(ask(peer(count_sevens), message), std::to_string(1 << 20));
}

TEST_P(LocalAndRemote, AMessageOfTheWrongShapeIsRefusedAndItsReceiverLives) {
  // A `Credit` has a struct where this has a list.
  const Message list = Message::of<wire::Wanted>([](auto out) { out.initIndices(3); });
  const Address strict = peer([](ScriptedActor& self, uint32_t) {
    self.reply(ScriptedActor::number(self.message().as<wire::Credit>().getId().getChoice()));
  });
  std::string refusal;
  act([&](ScriptedActor& self) {
    self.request<wire::Credit>(strict, Message::parse(capnp::typeId<wire::Credit>(), list.bytes()), 5s,
                               [&](const auto& reply) { refusal = reply.error().what(); });
  });
  EXPECT_THAT(refusal, testing::HasSubstr("does not match its schema"));
  EXPECT_EQ(ask(strict), "0");
}

INSTANTIATE_TEST_SUITE_P(Peer, LocalAndRemote, testing::Values("front", "far"));

TEST(Membership, ANodeThatKnowsOneMemberComesToKnowAllInAnyOrder) {
  SimulatedCluster cluster;
  cluster.start("c", {}, {"b"});
  cluster.start("b", {}, {"a"});
  cluster.scheduler.run_for(5s);
  cluster.start("a", {}, {});
  cluster.start("d", {}, {"c"});
  cluster.settle();
  EXPECT_EQ(cluster.node("a").members("node").size(), 4U);
}

TEST(Membership, ACutOffNodesActorsAreDownWithinThreeSecondsAndComeBack) {
  ScriptedActor::Record heard;
  ScriptedActor::Record unused;
  SimulatedCluster cluster;
  ScriptedActor::start_on(cluster.start("front"), heard, [](ScriptedActor& self) { self.watch("cook"); });
  const Address cook = ScriptedActor::start_on(cluster.start("far"), unused, {}, {"cook", "far/cook"});
  cluster.settle();

  cluster.network.partition("front", "far");
  cluster.scheduler.run_for(3s);
  EXPECT_THAT(heard.downs, ElementsAre(cook));
  EXPECT_TRUE(cluster.node("front").members("cook").empty());
  cluster.network.heal("front", "far");
  cluster.settle();
  ASSERT_EQ(heard.joined.size(), 2U);
  EXPECT_EQ(heard.joined[1].address, cook);

  cluster.kill("far");
  const Address successor = ScriptedActor::start_on(cluster.start("far"), unused, {}, {"cook", "far/cook"});
  cluster.scheduler.run_for(5s);
  EXPECT_NE(successor, cook);
  EXPECT_EQ(heard.joined.back().address, successor);
  EXPECT_THAT(heard.downs, ElementsAre(cook, cook));
}

TEST(MessageBytes, DamageIsRefusedOrHarmless) {
  const Job job{.tokens = Tokens(20, 1), .keys = {{1, 2}}, .sampling = {.logit_bias = {{1, 2}}}};
  const Message valid = Message::of<wire::Generate>([&](auto out) { wire::write(out, job); });
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::vector<std::byte> bytes(valid.bytes().begin(), valid.bytes().end());
    bytes[random() % bytes.size()] = static_cast<std::byte>(random());
    try {
      const Message parsed = Message::parse(valid.type(), bytes);
      ASSERT_LE(parsed.bytes().size(), 3 * bytes.size());
      wire::read(parsed.as<wire::Generate>());
    } catch (const std::exception&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
  EXPECT_THAT(error_of([] { Message::parse(1, {}); }), testing::HasSubstr("a message is"));
}

}  // namespace
}  // namespace reprise

#include <gmock/gmock.h>

#include <future>

#include "actors/runtime/supervisor.hpp"
#include "schema/limits.hpp"
#include "tests/support/scripted_actor.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Actors : public testing::Test {
 protected:
  /// Asks `server` for a number, and gives the reply's number or the error's code.
  std::string ask(const Address& server) {
    std::string outcome;
    ScriptedActor::start_on(runtime, other, [&](ScriptedActor& client) {
      client.request<wire::Credit>(
          server, ScriptedActor::number(20), 5s, [&](const Result<wire::Credit::Reader>& reply) {
            outcome += reply ? std::to_string(reply->getTokens()) : reply.error().code();
          });
    });
    scheduler.run_for(1min);
    return outcome;
  }

  Address server(const std::function<void(ScriptedActor&, uint32_t)>& behaviour) {
    return ScriptedActor::start_on(runtime, heard, [behaviour](ScriptedActor& scripted) {
      scripted.on_number = [&scripted, behaviour](uint32_t number) { behaviour(scripted, number); };
    });
  }

  ScriptedActor::Record heard;
  ScriptedActor::Record other;
  SimulatedScheduler scheduler{1};
  Runtime runtime{scheduler, 1};
};

TEST_F(Actors, FlowsTakeTurnsAndControlOvertakes) {
  const Address receiver = ScriptedActor::start_on(runtime, heard);
  for (const uint32_t number : {10, 11, 12})
    runtime.send(receiver, ScriptedActor::number(number, Lane::data, 1));
  runtime.send(receiver, ScriptedActor::number(20, Lane::stream, 2));
  runtime.send(receiver, ScriptedActor::number(0, Lane::control));
  scheduler.run_for(1s);
  EXPECT_THAT(heard.numbers, ElementsAre(0, 10, 20, 11, 12));
}

TEST_F(Actors, ALargeMessageKeepsItsContent) {
  const Tokens tokens(100'000, 7);
  const Message message =
      Message::of<wire::Generate>([&](auto out) { wire::write(out, Job{.tokens = tokens}); });
  EXPECT_EQ(wire::read(message.as<wire::Generate>()).tokens, tokens);
  EXPECT_EQ(message.lane, Lane::data);
  EXPECT_EQ(Message::of<wire::Progress>().lane, Lane::stream);
  EXPECT_EQ(Message::of<wire::Cancel>().lane, Lane::control);
}

TEST_F(Actors, ARequestEndsExactlyOnce) {
  EXPECT_EQ(ask(server(
                [](ScriptedActor& self, uint32_t number) { self.reply(ScriptedActor::number(number + 1)); })),
            "21");
  EXPECT_EQ(ask(server([](ScriptedActor&, uint32_t) { throw Error::overloaded("busy"); })), "overloaded");
  EXPECT_EQ(ask(server([](ScriptedActor&, uint32_t) { throw std::logic_error("bug"); })), "unavailable");
  EXPECT_EQ(ask(server([](ScriptedActor& self, uint32_t) { self.quit(); })), "unavailable");
  EXPECT_EQ(ask(server([](ScriptedActor&, uint32_t) { throw 7; })),
            "unavailable");  // NOLINT(bugprone-std-exception-baseclass)
  EXPECT_EQ(ask(server([](ScriptedActor& self, uint32_t) {
              self.after(1s, [&] { self.reply(ScriptedActor::number(1)); });
            })),
            "unavailable");
  EXPECT_EQ(ask({runtime.node(), 999}), "unavailable");
  const auto too_late = [](ScriptedActor& self, uint32_t) {
    self.after(6s, [&self, question = self.message()] { self.reply(question, ScriptedActor::number(1)); });
  };
  EXPECT_EQ(ask(server(too_late)), "timeout");
}

TEST_F(Actors, AReplyIsNotOvertakenByItsSendersEnd) {
  const auto reply_and_quit = [](ScriptedActor& self, uint32_t) {
    self.reply(ScriptedActor::number(1));
    self.quit();
  };
  EXPECT_EQ(ask(server(reply_and_quit)), "1");
}

TEST_F(Actors, AFullMailboxRefusesARequestAtOnce) {
  const Address receiver = ScriptedActor::start_on(runtime, heard);
  std::string refusal;
  ScriptedActor::start_on(runtime, other, [&](ScriptedActor& client) {
    for (size_t sent = 0; sent < limits::queue_messages_per_flow; ++sent)
      client.send(receiver, ScriptedActor::number(1));
    client.request<wire::Done>(receiver, ScriptedActor::number(2), 5s,
                               [&](const auto& reply) { refusal = reply.error().what(); });
  });
  scheduler.run_until([&] { return !refusal.empty(); }, 1s);
  EXPECT_THAT(refusal, HasSubstr("mailbox is full"));
}

TEST_F(Actors, TimersFireInOrderOnVirtualTime) {
  const Time start = scheduler.now();
  std::vector<Duration> fired;
  ScriptedActor::start_on(runtime, heard, [&](ScriptedActor& self) {
    for (const Duration delay : {3h, 1h, 2h}) self.after(delay, [&] { fired.push_back(self.now() - start); });
  });
  scheduler.run_for(150min);
  EXPECT_THAT(fired, ElementsAre(1h, 2h));
}

TEST_F(Actors, WatchersHearOfMembersAndOfTheirEnds) {
  const Address early = ScriptedActor::start_on(runtime, other, {}, {"cook", "b"});
  ScriptedActor::start_on(runtime, heard, [](ScriptedActor& self) { self.watch("cook"); });
  scheduler.run_for(1s);
  ScriptedActor::start_on(runtime, other, {}, {"cook", "a"});
  ScriptedActor::start_on(runtime, other, {}, {"waiter", "c"});
  runtime.stop(early);
  scheduler.run_for(1s);
  ASSERT_EQ(heard.joined.size(), 2U);
  EXPECT_EQ(heard.joined[1].name, "a");
  EXPECT_THAT(heard.downs, ElementsAre(early));
  EXPECT_EQ(runtime.members("cook").size(), 1U);
}

TEST_F(Actors, EventsReachSubscribersAlone) {
  const Address publisher = ScriptedActor::start_on(runtime, other, [](ScriptedActor& self) {
    self.publish(ScriptedActor::number(1));
    self.after(1s, [&] { self.publish(ScriptedActor::number(2)); });
  });
  scheduler.run_for(1ms);
  ScriptedActor::start_on(runtime, heard,
                          [&](ScriptedActor& self) { self.subscribe<wire::Credit>(publisher); });
  scheduler.run_for(2s);
  EXPECT_THAT(heard.numbers, ElementsAre(2));
}

TEST_F(Actors, AFailingActorIsRestartedWithExponentialBackoff) {
  const Time start = scheduler.now();
  std::vector<Duration> starts;
  const auto crash = [&](ScriptedActor& self) {
    starts.push_back(self.now() - start);
    if (starts.size() < 4) throw std::runtime_error("crash");
  };
  runtime.spawn(std::make_unique<Supervisor>(std::vector<ChildSpec>{
      {{"cook", "a"}, [&] { return std::make_unique<ScriptedActor>(heard, crash); }}}));
  scheduler.run_for(1min);
  EXPECT_THAT(starts, ElementsAre(0ms, 100ms, 300ms, 700ms));
  EXPECT_EQ(runtime.members("cook").size(), 1U);
}

std::vector<uint32_t> race(uint64_t seed) {
  ScriptedActor::Record heard;
  ScriptedActor::Record unused;
  SimulatedScheduler scheduler(seed);
  Runtime runtime(scheduler, seed);
  const Address judge = ScriptedActor::start_on(runtime, heard);
  for (uint32_t runner = 0; runner < 10; ++runner) {
    ScriptedActor::start_on(runtime, unused,
                            [=](ScriptedActor& self) { self.send(judge, ScriptedActor::number(runner)); });
  }
  scheduler.run_for(1s);
  return heard.numbers;
}

TEST(Simulation, ASeedReplaysItsInterleaving) {
  EXPECT_EQ(race(1), race(1));
  EXPECT_NE(race(1), race(2));
}

TEST(RealThreads, EachSendersOrderHolds) {
  constexpr uint32_t senders = 4;
  constexpr uint32_t each = 5000;
  ScriptedActor::Record heard;
  ScriptedActor::Record unused;
  std::promise<void> all_heard;
  {
    Scheduler scheduler(4);
    Runtime runtime(scheduler, 1);
    const Address receiver = ScriptedActor::start_on(runtime, heard, [&](ScriptedActor& self) {
      self.on_number = [&](uint32_t) {
        if (heard.numbers.size() == size_t{senders} * each) self.after(1ms, [&] { all_heard.set_value(); });
      };
    });
    for (uint32_t sender = 0; sender < senders; ++sender) {
      ScriptedActor::start_on(runtime, unused, [=](ScriptedActor& self) {
        for (uint32_t sent = 0; sent < each; ++sent)
          self.send(receiver, ScriptedActor::number(sent, Lane::data, sender));
      });
    }
    all_heard.get_future().wait();
  }
  std::map<uint64_t, uint32_t> next;
  for (size_t index = 0; index < heard.numbers.size(); ++index) {
    ASSERT_EQ(heard.numbers[index], next[heard.messages[index].flow.id]++);
  }
}

}  // namespace
}  // namespace reprise

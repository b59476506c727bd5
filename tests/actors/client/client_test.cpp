#include "actors/client/client.hpp"

#include <gmock/gmock.h>

#include "tests/error_of.hpp"
#include "tests/support/simulated_server.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

/// A `Client` with its methods made public. On virtual time nothing runs between the test's statements, so
/// the test may call them from outside the actor.
class OpenClient : public Client {
 public:
  using Client::prefetch, Client::append, Client::cancel, Client::close, Client::fork, Client::generate,
      Client::history, Client::open, Client::door;
};

class Clients : public testing::Test {
 protected:
  Clients() {
    auto owned = std::make_unique<OpenClient>();
    client = owned.get();
    server.runtime.spawn(std::move(owned));
    server.scheduler.run_for(1ms);
    actors_before = server.runtime.actor_count();
    session = client->open();
    client->append(session, {.content = std::string(500, 'q')});
  }

  void begin(SessionId which, uint32_t max_tokens = 10) {
    streamed.clear();
    outcome.reset();
    client->generate(
        which, {.max_tokens = max_tokens, .ignore_eos = true},
        [this](const Delta& delta) { streamed += delta.text; },
        [this](const Result<Reply>& reply) { outcome = reply; });
  }

  Result<Reply> reply_of(SessionId which, uint32_t max_tokens = 10) {
    begin(which, max_tokens);
    EXPECT_TRUE(server.scheduler.run_until([&] { return outcome.has_value(); }, 1h));
    return *outcome;
  }

  std::string streamed;
  std::optional<Result<Reply>> outcome;
  SimulatedServer server;
  OpenClient* client = nullptr;
  size_t actors_before = 0;
  SessionId session{};
};

TEST_F(Clients, AReplyStreamsAndJoinsTheHistory) {
  const Reply first = reply_of(session, 1000).value();
  EXPECT_EQ(first.text, streamed);
  EXPECT_EQ(first.finish, Finish::length);
  EXPECT_EQ(client->history(session).back().content, first.text);

  client->append(session, {.content = "more"});
  EXPECT_GE(reply_of(session)->usage.cached_tokens, 512U);
  EXPECT_EQ(client->history(session).size(), 4U);
}

TEST_F(Clients, AForkHitsItsParentsCacheAndHasItsOwnHistory) {
  const SessionId child = client->fork(session);
  const std::string text = reply_of(session)->text;
  EXPECT_EQ(client->history(child).size(), 1U);
  const Reply reply = reply_of(child).value();
  EXPECT_EQ(reply.text, text);
  EXPECT_EQ(reply.usage.cached_tokens, 512U);
}

TEST_F(Clients, PrefetchMovesAHistoryToAWorker) {
  EXPECT_TRUE(reply_of(session));
  server.runtime.spawn(std::make_unique<Supervisor>(std::vector{server.worker("new")}));
  server.scheduler.run_for(1ms);
  actors_before = server.runtime.actor_count();
  for (const auto& [which, tier] : {std::pair(session, Tier::peer), {client->fork(session), Tier::device}}) {
    Usage prefetched;
    client->prefetch(which, "new", [&](const Result<Usage>& usage) { prefetched = usage.value(); });
    client->append(which, {.content = "more"});
    server.scheduler.run_for(1s);
    EXPECT_EQ(prefetched.worker, "new");
    EXPECT_EQ(prefetched.cached_by_tier[tier], 512U);
  }
  EXPECT_EQ(server.runtime.actor_count(), actors_before);
}

TEST_F(Clients, CancellingStopsTheWorkAndKeepsTheHistory) {
  for (const Duration delay : {0ms, 200ms}) {
    begin(session, 10'000);
    if (delay > 0ms) server.scheduler.run_for(delay);
    EXPECT_THAT(error_of([&] { client->append(session, {}); }), testing::HasSubstr("is generating"));
    client->cancel(session);
    server.scheduler.run_for(1min);
    EXPECT_FALSE(outcome);
    EXPECT_EQ(client->history(session).size(), 1U);
  }
  EXPECT_LT(server.metric("reprise_worker_generated_tokens_total"), 50);
  EXPECT_TRUE(reply_of(session));
}

TEST_F(Clients, ClosingEndsTheSessionsActor) {
  EXPECT_TRUE(reply_of(session));
  client->close(session);
  server.scheduler.run_for(1s);
  EXPECT_EQ(server.runtime.actor_count(), actors_before);
  EXPECT_EQ(error_of([&] { client->fork(session); }), "the session is not open");
}

TEST_F(Clients, AnErrorComesAsTheReply) {
  EXPECT_EQ(reply_of(client->open({.model = "nonesuch"})).error().code(), "model_not_found");
  EXPECT_EQ(reply_of(session, 0).error().param(), "max_tokens");
}

TEST(Client, WaitsForItsNodesSessionHost) {
  Simulation simulation(1);
  Runtime runtime(simulation.scheduler, 1);
  auto owned = std::make_unique<OpenClient>();
  OpenClient& client = *owned;
  runtime.spawn(std::move(owned));
  simulation.scheduler.run_for(1ms);

  std::optional<Result<Reply>> outcome;
  const SessionId session = client.open();
  client.append(session, {.content = "Hello"});
  // Posted to the actor, since its timers are armed only when a handler returns.
  client.door().post([&] {
    client.generate(session, {.max_tokens = 1}, {}, [&](const Result<Reply>& reply) { outcome = reply; });
  });
  simulation.scheduler.run_for(1s);
  EXPECT_FALSE(outcome);
  runtime.spawn(std::make_unique<Supervisor>(
      std::vector{simulation.session_host(), Simulation::router("router"), simulation.worker("worker")}));
  simulation.scheduler.run_for(1s);
  EXPECT_TRUE(outcome.value());
}

}  // namespace
}  // namespace reprise

#include <gmock/gmock.h>

#include "actors/runtime/tuning.hpp"
#include "actors/scaler/scaler.hpp"
#include "actors/shard/shard.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace reprise::draining {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string body_of(const std::string& prompt, uint32_t tokens = 8) {
  return fmt::format(R"({{"prompt": "{}", "max_tokens": {}, "temperature": 0, "ignore_eos": true}})", prompt,
                     tokens);
}

/// 100 full blocks, and one more token.
std::string long_prompt(char letter) {
  std::string prompt(1601, letter);
  return prompt;
}

ChildSpec shard_of(const std::string& node) {
  return {{"shard", node + "/shard-0"}, [] { return make_shard(64 << 20, nullptr); }};
}

class Draining : public testing::Test, public SimulatedCluster {
 protected:
  void SetUp() override { start("front", {gateway(), session_host(), router("router")}); }

  void start_worker(const std::string& name, const TimedOptions& engine = {}, WorkerOptions options = {}) {
    options.warms_up = true;
    start(name, {worker(name + "/worker-0", engine, options)});
    settle();
    scheduler.run_for(600ms);
  }

  Client drain(const std::string& name) {
    return await(post_as(admin_key, "/admin/drain", fmt::format(R"({{"name": "{}"}})", name)));
  }

  static int64_t from(Tier tier, const Client& client) {
    return client->last().at("reprise").at("cached").at(to_string(tier)).as_int();
  }
};

TEST_F(Draining, ARunningReplyMovesWithItsBlocksAndTheNodeExits) {
  start_worker("a");
  const std::string body = body_of(long_prompt('a'), 2000);
  const Client reply = post("/v1/completions", body);
  scheduler.run_for(1s);
  start_worker("b");
  EXPECT_EQ(drain("a/worker-0")->status, 202);
  scheduler.run_for(1s);
  EXPECT_FALSE(is_running("a"));
  EXPECT_FALSE(reply->complete);
  EXPECT_EQ(await(reply)->text(), SimulatedServer().complete(body)->text());
  EXPECT_EQ(reply->worker(), "b/worker-0");
  EXPECT_LE(metric("reprise_worker_computed_prompt_tokens_total"), 16);
}

TEST_F(Draining, WhatNoPeerCouldTakeRunsToItsEndAndNewCallsGoElsewhere) {
  start_worker("a");
  start_worker("small", {.kv_tokens = 512});
  const Client reply = post("/v1/completions", body_of(long_prompt('a'), 2000));
  scheduler.run_for(1s);
  drain("a");
  EXPECT_EQ(complete(body_of("short"))->worker(), "small/worker-0");
  EXPECT_THAT(await(send({"GET", "/admin/status"}))->body, HasSubstr(R"("state":"draining")"));
  EXPECT_EQ(await(reply)->worker(), "a/worker-0");
}

TEST_F(Draining, AnActorThatExceedsItsDrainTimeoutIsEnded) {
  start_worker("a", {.step_cost = 1s});
  post("/v1/completions", body_of("endless", 9000));
  scheduler.run_for(5s);
  const Time began = scheduler.now();
  terminate("a");
  EXPECT_NEAR(Seconds(scheduler.now() - began).count(), Seconds(tuning::drain_timeout).count(), 1);
}

TEST_F(Draining, APeerWithLittleRoomKeepsWhatMattersMostOfBothCaches) {
  const auto ask = [&](char letter, const char* retention_s) {
    return await(send(
        {"POST", "/v1/completions", {{"x-reprise-retention", retention_s}}, body_of(long_prompt(letter))}));
  };
  start_worker("a");
  ask('a', "3000");
  ask('b', "10");
  start_worker("b", {.kv_tokens = 3400});
  ask('c', "2000");
  terminate("a");
  EXPECT_GT(metric("reprise_worker_migrated_bytes_total"), 0);
  EXPECT_EQ(from(Tier::device, ask('a', "0")), 1600);
  EXPECT_EQ(from(Tier::device, ask('c', "0")), 1600);
  EXPECT_LT(ask('b', "0")->cached_tokens(), 200);
}

TEST_F(Draining, BothTiersGoToAPeersDeviceAndThenToItsHostTier) {
  start_worker("a", {.kv_tokens = 2048}, {.host_tokens = 16'384});
  for (const char letter : {'a', 'b', 'c'}) complete(body_of(long_prompt(letter)));
  start_worker("b", {.kv_tokens = 2048}, {.host_tokens = 16'384});
  terminate("a");
  for (const char letter : {'a', 'b', 'c'})
    EXPECT_EQ(complete(body_of(long_prompt(letter)))->cached_tokens(), 1600);
}

TEST_F(Draining, TheLastWorkerLeavesItsBlocksToAShardAndThatToTheNext) {
  start_worker("a");
  complete(body_of(long_prompt('a')));
  start("one", {shard_of("one")});
  settle();
  terminate("a");
  start("two", {shard_of("two")});
  settle();
  terminate("one");
  start_worker("b");
  EXPECT_EQ(from(Tier::shard, complete(body_of(long_prompt('a')))), 1600);
}

TEST_F(Draining, ANewWorkerLoadsWhatSessionsShareBeforeItTakesCalls) {
  start_worker("a");
  for (const char letter : {'x', 'y', 'z'}) {
    await(send({"POST",
                "/v1/completions",
                {{"x-reprise-session", {letter}}},
                body_of(long_prompt('s') + std::string(400, letter))}));
  }
  start("b", {worker("b/worker-0", {}, {.warms_up = true})});
  settle();
  EXPECT_THAT(await(send({"GET", "/admin/status"}))->body, HasSubstr(R"("state":"warming")"));
  scheduler.run_for(20s);
  kill("a");
  EXPECT_EQ(from(Tier::device, complete(body_of(long_prompt('s') + std::string(400, 'x')))), 1600);
}

TEST_F(Draining, AGatewayTurnsUnreadyAndFinishesItsReplies) {
  start_worker("a");
  EXPECT_EQ(await(send({"GET", "/health"}))->status, 200);
  const Client reply = post("/v1/completions", body_of("long", 4000));
  drain("front");
  EXPECT_EQ(await(send({"GET", "/health"}))->status, 503);
  EXPECT_TRUE(complete(body_of("late"))->succeeded());
  EXPECT_TRUE(await(reply)->succeeded());
  scheduler.run_for(1s);
  EXPECT_FALSE(is_running("front"));
}

TEST_F(Draining, ABadRequestSaysWhyAndDrainsNothing) {
  start_worker("a");
  EXPECT_THAT(drain("a/worker0")->body, HasSubstr("a/worker-0"));
  EXPECT_EQ(await(post_as(admin_key, "/admin/drain", "{}"))->status, 400);
  EXPECT_EQ(await(send({"GET", "/admin/drain"}))->headers.at("Allow"), "POST");
  EXPECT_EQ(
      await(send({"POST", "/admin/drain", {{"origin", "http://example.org"}}, R"({"name": "a"})"}))->status,
      403);
  EXPECT_EQ(await(post("/admin/drain", R"({"name": "a"})"))->status, 403);
  set_tenants("[tenants.one]\nkeys = ['key-one']");
  EXPECT_EQ(await(post_as("key-one", "/admin/drain", R"({"name": "a"})"))->status, 403);
  scheduler.run_for(5s);
  EXPECT_TRUE(is_running("a"));
  EXPECT_EQ(drain("a")->status, 202);
}

TEST_F(Draining, CallsWaitForAColdStartAndTheFleetGoesBackToNone) {
  std::vector<std::string> released;
  const Provider provider{[this](const std::string& name, const Provider::Done& done) {
                            scheduler.after(90s, [=, this] {
                              start(name, {worker(name + "/worker-0", {}, {.warms_up = true})});
                            });
                            done({});
                          },
                          [&](const std::string& name, const Provider::Done& done) {
                            released.push_back(name);
                            done({});
                          }};
  const ChildSpec scaler{
      {"scaler", "scaler", "toy"},
      [&] { return make_scaler({.min_replicas = 0, .max_replicas = 1, .names = {"w"}}, provider); }};
  start("control", {scaler, scaler, shard_of("control")});
  scheduler.run_for(10s);
  EXPECT_EQ(await(send({"GET", "/health"}))->status, 200);
  std::vector<Client> source;
  for (int second = 0; second < 60; ++second) {
    for (int call = 0; call < 4; ++call) source.push_back(post("/v1/completions", body_of(long_prompt('a'))));
    scheduler.run_for(1s);
  }
  EXPECT_EQ(metric("reprise_queued_calls"), 240);
  EXPECT_EQ(metric("reprise_scaler_wanted_replicas"), 1);
  for (const Client& call : source) EXPECT_TRUE(await(call)->succeeded()) << call->body;
  scheduler.run_for(330s);
  EXPECT_THAT(released, testing::ElementsAre("w"));
  EXPECT_FALSE(is_running("w"));
  EXPECT_EQ(complete(body_of(long_prompt('a')))->cached_tokens(), 1600);
}

TEST_F(Draining, AScalerStaysUntilItsNodesGatewayHasHadItsColdStart) {
  const Provider provider{[this](const std::string& name, const Provider::Done& /*done*/) {
    scheduler.after(60s, [=, this] { start(name, {worker(name + "/worker-0")}); });
  }};
  settle();
  start("both", {session_host(), gateway(), {{"scaler", "scaler", "toy"}, [&] {
                                               return make_scaler({.min_replicas = 0, .names = {"w"}},
                                                                  provider);
                                             }}});
  settle();
  const Client reply = post("/v1/completions", body_of("early"));
  scheduler.run_for(1ms);
  terminate("both");
  EXPECT_TRUE(reply->succeeded()) << reply->body;
}

TEST_F(Draining, AFailedStartIsShownAndKeepsCallsWaitingOnlyWhileItMatters) {
  const Provider provider{
      [](const std::string& /*name*/, const Provider::Done& done) { done("no GPU is free"); }};
  start("control", {{{"scaler", "scaler", "toy"}, [&] { return make_scaler({.names = {"w"}}, provider); }}});
  const auto status = [&] { return await(send({"GET", "/admin/status"}))->body; };
  scheduler.run_for(10s);
  EXPECT_THAT(status(), HasSubstr("cannot start w: no GPU is free"));
  start_worker("other");
  scheduler.run_for(3s);
  EXPECT_THAT(status(), testing::Not(HasSubstr("cannot start")));

  kill("other");
  const Client reply = post("/v1/completions", body_of("late"));
  scheduler.run_for(1min);
  EXPECT_FALSE(reply->complete);
  kill("control");
  scheduler.run_for(30s);
  EXPECT_THAT(reply->body, HasSubstr("no_worker"));
}

/// Agents behind a load balancer that follows `/health`, on two gateways, three workers and two shards.
class RollingRestart : public SimulatedCluster {
 public:
  explicit RollingRestart(uint64_t seed) : SimulatedCluster(seed) {
    for (const std::string& name : names_) boot(name);
    settle();
    poll();
    for (size_t agent = 0; agent < 12; ++agent) take_turn(agent, long_prompt('s'));
  }

  /// To the next version of the protocol.
  void upgrade() {
    protocol_version_offset = 1;
    for (const std::string& name : names_) {
      scheduler.run_for(4s);
      terminate(name);
      boot(name);
    }
  }

  void finish() {
    EXPECT_TRUE(scheduler.run_until([&] { return finished_ == 12; }, 1h));
  }

  int64_t cached_tokens = 0;
  size_t calls = 0;

 private:
  void boot(const std::string& name) {
    if (name.starts_with("gate")) {
      start(name, {session_host(), gateway(), router(name + "/router-0")}, names_);
      scheduler.run_for(1ms);
      gateways_[name] = handler();
    } else {
      start(name,
            {name.starts_with("store")
                 ? shard_of(name)
                 : worker(name + "/worker-0", {}, {.host_tokens = 65'536, .warms_up = true})},
            names_);
    }
  }

  void poll() {
    for (const auto& [name, gateway_handler] : gateways_) {
      const Client health = FakeClient::send(gateway_handler, {"GET", "/health"});
      scheduler.after(10ms, [=, this] { is_ready_[name] = health->status == 200; });
    }
    scheduler.after(1s, [this] { poll(); });
  }

  void take_turn(size_t agent, std::string history) {
    constexpr size_t max_tokens = 7000;
    if (history.size() > max_tokens) return void(++finished_);
    const std::string gate = calls % 2 == 0 && is_ready_["gate-1"] ? "gate-1"
                             : is_ready_["gate-2"]                 ? "gate-2"
                                                                   : "gate-1";
    ++calls;
    history += std::string(120, static_cast<char>('A' + agent));
    await_reply(FakeClient::send(gateways_.at(gate), {"POST", "/v1/completions", {}, body_of(history, 100)}),
                agent, history);
  }

  void await_reply(const Client& reply, size_t agent, const std::string& history) {
    if (!reply->complete) return scheduler.after(100ms, [=, this] { await_reply(reply, agent, history); });
    ASSERT_TRUE(reply->succeeded()) << reply->body;
    cached_tokens += reply->cached_tokens();
    scheduler.after(500ms + 100ms * agent, [=, this] { take_turn(agent, history); });
  }

  std::vector<std::string> names_{"gate-1", "a", "store-1", "b", "gate-2", "c", "store-2"};
  std::map<std::string, HttpHandler> gateways_;
  std::map<std::string, bool> is_ready_;
  size_t finished_ = 0;
};

TEST(Upgrades, ARollingRestartUnderLoadFailsNoCallAndKeepsTheCache) {
  for (const uint64_t seed : {1, 2}) {
    RollingRestart baseline(seed);
    baseline.finish();
    RollingRestart rolled(seed);
    rolled.upgrade();
    EXPECT_LT(rolled.calls, baseline.calls) << "the load lasts through it";
    rolled.finish();
    EXPECT_GE(static_cast<double>(rolled.cached_tokens), 0.99 * static_cast<double>(baseline.cached_tokens))
        << seed;
  }
}

}  // namespace
}  // namespace reprise::draining

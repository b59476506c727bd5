#include <gmock/gmock.h>

#include <list>

#include "actors/tuning.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace reprise {
namespace {

using namespace std::chrono_literals;

/// A closed-loop source of uncached calls: it keeps some in flight, and sends another as each ends.
struct LoadSource {
  std::string key;
  size_t calls = 1;
  size_t prompt_tokens = 1000;
  size_t reply_tokens = 8;
  /// Empty for no hint.
  std::string call_class;
  /// Empty to make up a flow for each call.
  std::string user;
  size_t gateway = 0;

  std::vector<Simulation::Client> open;
  size_t served = 0;
};

/// Two gateways, two routers, and workers that prefill about 9,000 tokens a second.
class Fairness : public testing::Test, public SimulatedCluster {
 protected:
  void start_cluster(size_t workers, const TimedOptions& engine = {.kv_tokens = 65'536},
                     const WorkerOptions& options = {}) {
    for (const char* name : {"front", "side"}) {
      start(name, {gateway(), router(name)});
      scheduler.run_for(1ms);
      gateways.push_back(handler());
    }
    for (size_t index = 0; index < workers; ++index) {
      const std::string name = fmt::format("worker-{}", index);
      start(name, {worker(name, engine, options)});
    }
    settle();
  }

  Client call(const LoadSource& from) {
    std::string prompt = std::to_string(++calls_made);
    prompt.resize(from.prompt_tokens, '.');
    Headers headers{{"authorization", "Bearer " + from.key}};
    if (!from.call_class.empty()) headers["x-reprise-class"] = from.call_class;
    const std::string body =
        fmt::format(R"({{"prompt": "{}", "max_tokens": {}, "user": "{}", "ignore_eos": true}})", prompt,
                    from.reply_tokens, from.user.empty() ? std::to_string(calls_made) : from.user);
    return FakeClient::send(gateways.at(from.gateway), {"POST", "/v1/completions", headers, body});
  }

  void refill_sources() {
    for (LoadSource& source : sources) {
      std::erase_if(source.open, [&](const Client& client) {
        EXPECT_TRUE(!client->complete || client->succeeded()) << client->body;
        source.served += client->complete ? 1 : 0;
        return client->complete;
      });
      while (source.open.size() < source.calls) source.open.push_back(call(source));
    }
  }

  void run_for(Duration span) {
    for (const Time end = scheduler.now() + span; scheduler.now() < end; scheduler.run_for(5ms))
      refill_sources();
  }

  /// Each source's share of the calls that end in this span.
  std::vector<double> shares_over(Duration span) {
    run_for(5s);
    for (LoadSource& source : sources) source.served = 0;
    run_for(span);
    double total = 0;
    for (const LoadSource& source : sources) total += static_cast<double>(source.served);
    std::vector<double> shares;
    shares.reserve(sources.size());
    for (const LoadSource& source : sources) shares.push_back(static_cast<double>(source.served) / total);
    return shares;
  }

  /// How long a call of one token takes, under the background load.
  Seconds wait_of(const LoadSource& who) {
    const Time start = scheduler.now();
    const Client client = call(who);
    while (!client->complete) run_for(5ms);
    EXPECT_TRUE(client->succeeded()) << client->body;
    return scheduler.now() - start;
  }

  Seconds longest_wait_of(const LoadSource& who) {
    Seconds longest{};
    for (int probe = 0; probe < 10; ++probe) {
      longest = std::max(longest, wait_of(who));
      run_for(330ms);
    }
    return longest;
  }

  static constexpr std::string_view three_tenants = R"(
      tenants.one = { keys = ["one"], weight = 1 }
      tenants.two = { keys = ["two"], weight = 2 }
      tenants.four = { keys = ["four"], weight = 4 })";
  const LoadSource interactive{.prompt_tokens = 100, .reply_tokens = 1, .user = "person"};
  std::vector<HttpHandler> gateways;
  std::list<LoadSource> sources;
  size_t calls_made = 0;
};

auto are_near(std::initializer_list<double> parts, double tolerance = 0.05) {
  std::vector<testing::Matcher<double>> each;
  const double total = std::ranges::fold_left(parts, 0.0, std::plus());
  for (const double part : parts) each.push_back(testing::DoubleNear(part / total, tolerance * part / total));
  return testing::ElementsAreArray(each);
}

TEST_F(Fairness, TenantsGetTheirWeightsThroughAnyGatewayAndAfterAReload) {
  set_tenants(three_tenants);
  start_cluster(2);
  sources = {{.key = "one", .calls = 60, .call_class = "agent"},
             {.key = "two", .calls = 12, .call_class = "batch", .user = "only", .gateway = 1},
             {.key = "four", .calls = 20, .user = "only", .gateway = 1}};
  EXPECT_THAT(shares_over(60s), are_near({1, 2, 4}));
  set_tenants(
      R"(tenants = { one = { keys = ["one"] }, two = { keys = ["two"] }, four = { keys = ["four"] } })");
  run_for(20s);
  EXPECT_THAT(shares_over(40s), are_near({1, 1, 1}));
}

TEST_F(Fairness, ATenantGainsNothingByFanningOutAsManyInteractiveUsers) {
  set_tenants(three_tenants);
  start_cluster(2);
  sources = {{.key = "one", .calls = 100, .call_class = "interactive"},
             {.key = "four", .calls = 20, .call_class = "batch", .user = "only"}};
  EXPECT_THAT(shares_over(60s).front(), testing::AllOf(testing::Gt(0.17), testing::Lt(0.21)));
}

TEST_F(Fairness, SharesHoldWhenSlotsAndNotPromptsAreScarce) {
  set_tenants(three_tenants);
  start_cluster(1, {}, {.max_sequences = 14});
  for (const char* key : {"one", "two", "four"})
    sources.push_back({.key = key, .calls = 20, .prompt_tokens = 20, .reply_tokens = 60});
  sources.front().call_class = "interactive";
  for (LoadSource& source : sources) source.user = "only";
  EXPECT_THAT(shares_over(30s), are_near({1, 2, 4}));
}

TEST_F(Fairness, NoClassStarvesAndOneAloneHasItAll) {
  start_cluster(1);
  for (const char* name : {"interactive", "agent", "batch"})
    sources.push_back({.calls = 12, .prompt_tokens = 600, .call_class = name, .user = name});
  EXPECT_THAT(shares_over(90s), are_near({16, 4, 1}, 0.15));
  const auto served = [&] {
    return std::ranges::fold_left(sources | std::views::transform(&LoadSource::served), size_t{0},
                                  std::plus());
  };
  const size_t together = served();
  sources.front().calls = std::next(sources.begin())->calls = 0;
  shares_over(10s);
  EXPECT_GE(served() * 9, together * 95 / 100);
}

TEST_F(Fairness, AnInteractiveRequestStaysFastInAFloodOfPromptsWhichKeepsItsThroughput) {
  start_cluster(1, {.kv_tokens = 65'536, .step_tokens = 2048});
  sources = {{.calls = 64, .prompt_tokens = 3000, .user = "agent"}};
  run_for(70s);
  shares_over(15s);
  const size_t unhindered = std::exchange(sources.front().served, 0);
  wait_of(interactive);
  const Time start = scheduler.now();
  // A step of 41 ms and its own of 16, where a full step takes 210.
  EXPECT_LT(longest_wait_of(interactive), 70ms);
  run_for(start + 15s - scheduler.now());
  EXPECT_GT(sources.front().served, unhindered * 8 / 10);
}

TEST_F(Fairness, AnInteractiveRequestStaysFastWhenLongRepliesHaveEverySlotOrEveryPage) {
  start_cluster(1, {.kv_tokens = 4096}, {.max_sequences = 4, .host_tokens = 16'384});
  for (const size_t prompt_tokens : {20, 1900}) {
    sources = {{.calls = 8,
                .prompt_tokens = prompt_tokens,
                .reply_tokens = 90,
                .call_class = "agent",
                .user = "agent"}};
    run_for(10s);
    const double before = metric("reprise_worker_preemptions_total");
    EXPECT_LT(longest_wait_of({.prompt_tokens = 300, .reply_tokens = 1, .user = "person"}), 150ms);
    EXPECT_GT(metric("reprise_worker_preemptions_total"), before);
  }
}

TEST_F(Fairness, LongRepliesInEverySlotKeepNoOtherTenantOut) {
  set_tenants(three_tenants);
  start_cluster(1, {}, {.max_sequences = 4});
  sources = {{.key = "four", .calls = 20, .prompt_tokens = 20, .reply_tokens = 3000, .call_class = "batch"}};
  run_for(1s);
  EXPECT_LT(wait_of({.key = "two", .prompt_tokens = 20, .reply_tokens = 1, .call_class = "batch"}), 50ms);
}

TEST_F(Fairness, ACallThatWaitsForPagesReservedForOthersHoldsUpOnlyItsOwnTenant) {
  set_tenants(three_tenants);
  start_cluster(1, {.kv_tokens = 8192});
  await(call({.key = "two", .prompt_tokens = 4000}));
  call({.key = "one", .prompt_tokens = 20, .reply_tokens = 3000});
  run_for(100ms);
  const Client blocked = call({.key = "one", .prompt_tokens = 4500});
  run_for(5s);
  EXPECT_FALSE(blocked->complete);
  EXPECT_LT(wait_of({.key = "two", .prompt_tokens = 20, .reply_tokens = 1}), 50ms);
  EXPECT_TRUE(await(blocked)->succeeded());
}

TEST_F(Fairness, AShortPromptDoesNotWaitForALongOne) {
  start_cluster(1);
  const Client long_call = call({.prompt_tokens = 20'000, .call_class = "agent"});
  scheduler.run_for(60ms);
  EXPECT_LT(wait_of({.prompt_tokens = 20, .reply_tokens = 1, .call_class = "agent"}), 3 * 60ms);
  EXPECT_FALSE(long_call->complete);
  EXPECT_TRUE(await(long_call)->succeeded());
}

TEST_F(Fairness, SmallCallsPassOneThatDoesNotFitButNotForEver) {
  start_cluster(1, {.kv_tokens = 4000});
  for (const size_t reply_tokens : {70, 90, 110})
    sources.push_back(
        {.calls = 2, .prompt_tokens = 400, .reply_tokens = reply_tokens, .call_class = "agent"});
  run_for(2s);
  const Time start = scheduler.now();
  const Client large = call({.prompt_tokens = 3000, .call_class = "agent"});
  EXPECT_LT(wait_of({.prompt_tokens = 50, .reply_tokens = 1, .call_class = "agent"}), 200ms);
  while (!large->complete && scheduler.now() - start < 1min) run_for(5ms);
  EXPECT_TRUE(large->succeeded());
  EXPECT_LT(scheduler.now() - start, tuning::max_overtake_time + 3s);
}

TEST_F(Fairness, ATenantsLimitOnCallsHoldsOverAllGateways) {
  set_tenants(R"(tenants.small = { keys = ["small"], calls = 2 })");
  start_cluster(1);
  std::vector<unsigned> statuses;
  std::vector<Client> clients;
  for (const size_t gateway : {0, 1, 0, 1}) clients.push_back(call({.key = "small", .gateway = gateway}));
  statuses.reserve(clients.size());
  for (const Client& client : clients) statuses.push_back(await(client)->status);
  EXPECT_THAT(statuses, testing::UnorderedElementsAre(200, 200, 429, 429));
  EXPECT_TRUE(await(call({.key = "small"}))->succeeded());
  EXPECT_EQ(await(post_as("small", "/v1/completions", R"({"prompt": ["a", "b", "c"]})"))->status, 400U);
}

TEST_F(Fairness, ABurstIsQueuedWhole) {
  start_cluster(1);
  std::vector<Client> burst(200);
  std::ranges::generate(burst, [&] { return call({}); });
  for (const Client& client : burst) EXPECT_TRUE(await(client)->succeeded());
}

TEST_F(Fairness, AnOverloadIsRefusedFromTheFloodAloneAndLeavesNoQueueBehind) {
  set_tenants(three_tenants);
  start_cluster(1);
  sources = {{.key = "two", .calls = 30, .user = "patient"}};
  std::vector<Client> flood;
  for (int tick = 1; tick <= 2000; ++tick) {
    flood.push_back(call({.key = "one", .user = "flood"}));
    run_for(10ms);
    if (tick % 400 == 0) wait_of({.key = "one", .prompt_tokens = 100, .reply_tokens = 1, .user = "person"});
  }
  sources.front().calls = 0;
  run_for(5s);
  for (const Client& client : flood) {
    ASSERT_TRUE(client->succeeded() || (client->status == 429 && client->headers.contains("Retry-After")))
        << client->body;
  }
  EXPECT_GT(std::ranges::count(flood, 200U, &FakeClient::status), 50);
  EXPECT_LT(wait_of({.key = "one", .reply_tokens = 1, .user = "flood"}), 200ms);
}

TEST_F(Fairness, AnOverloadOfShortCallsPilesUpNeitherOnTheWorkerNorInTheGateway) {
  start_cluster(1, {.token_cost = 1ms});
  for (int tick = 0; tick < 1000; ++tick) {
    call({.prompt_tokens = 300, .gateway = 1});
    run_for(30ms);
  }
  EXPECT_LT(metric("reprise_sessions"), 150);
  run_for(4s);
  EXPECT_EQ(metric("reprise_open_calls"), 0);
}

TEST_F(Fairness, AFlowIsActiveWhileItHasACallAndThenIdle) {
  start_cluster(1);
  for (const char* user : {"twice", "twice", "once"}) call({.reply_tokens = 2000, .user = user});
  run_for(500ms);
  EXPECT_EQ(metric("reprise_active_flows"), 2);
  EXPECT_EQ(metric("reprise_idle_flows"), 0);
  run_for(120s);
  EXPECT_EQ(metric("reprise_active_flows"), 0);
  EXPECT_EQ(metric("reprise_idle_flows"), 2);
}

TEST_F(Fairness, OneTenantCannotFlushAnothersCacheByManyCallsOrLongOnes) {
  set_tenants(three_tenants);
  start_cluster(1, {.kv_tokens = 8192});
  const auto ask = [&] {
    const std::string body = fmt::format(R"({{"prompt": "{}"}})", std::string(1601, 'a'));
    return await(post_as("one", "/v1/completions", body))->cached_tokens();
  };
  ask();
  sources = {{.key = "two", .calls = 20, .prompt_tokens = 1000, .reply_tokens = 40, .call_class = "agent"}};
  run_for(20s);
  EXPECT_GT(sources.front().served * 1000, 5 * 8192U);
  EXPECT_EQ(ask(), 1600);
}

TEST_F(Fairness, WhenSessionsOutgrowMemorySomeStayWarmAndAllGoOn) {
  start_cluster(1, {.kv_tokens = 16'384});
  struct Agent {
    std::string prompt;
    Client call;
    size_t turns = 0;
  };
  std::vector<Agent> agents;
  for (char letter = 'a'; letter < 'm'; ++letter) agents.push_back({std::string(3000, letter)});
  double cached = 0;
  double prompts = 0;
  for (const Time end = scheduler.now() + 45s; scheduler.now() < end; scheduler.run_for(20ms)) {
    for (Agent& agent : agents) {
      if (agent.call && !agent.call->complete) continue;
      if (agent.call && ++agent.turns > 1) {
        cached += static_cast<double>(agent.call->cached_tokens());
        prompts += static_cast<double>(agent.prompt.size());
      }
      agent.prompt += '.';
      const std::string body = fmt::format(R"({{"prompt": "{}", "ignore_eos": true}})", agent.prompt);
      agent.call = send({"POST", "/v1/completions", {{"x-reprise-class", "agent"}}, body});
    }
  }
  EXPECT_GT(cached / prompts, 0.9);
  for (const Agent& agent : agents) EXPECT_GE(agent.turns, 2U);
}

}  // namespace
}  // namespace reprise

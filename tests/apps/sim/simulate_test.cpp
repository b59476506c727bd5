#include "apps/sim/simulate.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "actors/client/client.hpp"
#include "actors/router/placement/least_cost.hpp"
#include "apps/sim/rivals.hpp"
#include "apps/workload/generators.hpp"
#include "schema/log.hpp"
#include "schema/util/json.hpp"

namespace reprise::sim {
namespace {

using namespace std::chrono_literals;
using workload::Segment;
using workload::Workload;

Scenario scenario_of(Workload workload, uint32_t sessions, uint32_t workers) {
  log::start(log::Level::error);
  return {.fleet = {.workers = workers},
          .plan = {.sources = {{std::make_shared<const Workload>(std::move(workload)), sessions}},
                   .warm_up = 0s,
                   .duration = 200s},
          .routing = OwnRouting{[] { return std::make_unique<LeastCost>(); }}};
}

/// Cold prompts of these lengths, a tenth of a second apart.
Workload cold_calls(std::initializer_list<uint32_t> lengths, uint32_t reply_tokens = 1) {
  Workload workload;
  for (const uint32_t tokens : lengths) {
    const Segment prompt = workload.prompts.extend(Segment::none, tokens / 64);
    workload.scripts.push_back({100ms * workload.scripts.size(),
                                {{.prompt = prompt, .prompt_tokens = tokens, .reply_tokens = reply_tokens}}});
  }
  return workload;
}

/// A fleet whose devices hold a few of these agents, and its host memory all of them.
Scenario small_agents() {
  Workload agents = workload::generate("agent", 1);
  agents.fit_to(8000);
  Scenario scenario = scenario_of(std::move(agents), 12, 3);
  scenario.fleet.kv_tokens = 8192;
  scenario.fleet.host_tokens = 24'000;
  scenario.plan.speed = 20;
  scenario.plan.warm_up = 10s;
  scenario.plan.duration = 30s;
  return scenario;
}

/// The lines of the log, in the order in which the calls ended.
std::vector<JsonDocument> calls_of(Scenario scenario) {
  std::stringstream log;
  scenario.call_log = &log;
  simulate(scenario);
  std::vector<JsonDocument> calls;
  for (std::string line; std::getline(log, line);) calls.emplace_back(line);
  return calls;
}

double figure(const JsonDocument& call, const char* key) {
  return call.root().at(key).as_number();
}

ByTier<double> tiers_of(const std::vector<JsonDocument>& calls) {
  ByTier<double> tokens;
  for (const JsonDocument& call : calls) {
    for (const Tier tier : all_tiers) {
      if (const auto cached = call.root().find("cached"))
        tokens[tier] += cached->at(to_string(tier)).as_number();
    }
  }
  return tokens;
}

TEST(Simulate, ALoneCallTakesWhatTheReferenceFleetsFiguresSay) {
  const auto calls = calls_of(scenario_of(cold_calls({20'480}, 201), 0, 1));
  const double prefill_s = 20'480 * (65.6e-6 + 2.1e-9 * 10'240);
  EXPECT_NEAR(figure(calls.at(0), "ttft_s"), prefill_s, 1e-3);
  EXPECT_NEAR(figure(calls.at(0), "total_s"), prefill_s + 200 * (12.6e-3 + 50e-9 * 20'580), 2e-3);
}

TEST(Simulate, TheGatewayDelaysEachCallAndHoldsUpNoOther) {
  Scenario scenario = scenario_of(cold_calls({1000, 1000}), 0, 1);
  const auto direct = calls_of(scenario);
  scenario.fleet.gateway_ms = 300;
  scenario.fleet.gateway_token_us = 200;
  const auto delayed = calls_of(scenario);
  for (const size_t call : {0, 1})
    EXPECT_NEAR(figure(delayed.at(call), "ttft_s") - figure(direct.at(call), "ttft_s"), 0.5, 1e-3);
}

TEST(Simulate, BlocksCrossTheNetworkAtItsRate) {
  Workload workload = cold_calls({64'001});
  std::vector<workload::Turn>& turns = workload.scripts[0].turns;
  turns.push_back(turns[0]);
  turns[1].pause = 20s;
  Scenario scenario = scenario_of(std::move(workload), 0, 2);
  scenario.routing = RivalRouting{"round_robin", true};
  const auto calls = calls_of(scenario);
  EXPECT_EQ(tiers_of(calls)[Tier::peer], 64'000);
  const double wire_s = 64'000 * 262'144.0 / 25e9;
  EXPECT_THAT(figure(calls.at(1), "ttft_s"), testing::AllOf(testing::Gt(wire_s), testing::Lt(1.15 * wire_s)));
}

TEST(Simulate, MergingStepsChangesNoCallsTimes) {
  Scenario scenario = scenario_of(cold_calls({100, 3000, 100, 100, 700, 100}, 90), 0, 1);
  // Calls that end in one step may be logged in any order.
  const auto by_arrival = [&] {
    std::vector<JsonDocument> calls = calls_of(scenario);
    std::ranges::sort(calls, {}, [](const JsonDocument& call) { return figure(call, "arrived_s"); });
    return calls;
  };
  const auto merged = by_arrival();
  scenario.fleet.merged_steps = 1;
  const auto single = by_arrival();
  ASSERT_EQ(merged.size(), 6);
  for (size_t call = 0; call < merged.size(); ++call) {
    for (const char* key : {"ttft_s", "total_s", "output_tokens"})
      EXPECT_NEAR(figure(merged[call], key), figure(single.at(call), key), 1e-3) << key << " of " << call;
  }
}

TEST(Simulate, ARivalsEngineServesCallsAsTheyComeAndOursLetsAShortOnePass) {
  Scenario scenario = scenario_of(cold_calls({40'000, 100}), 0, 1);
  EXPECT_LT(figure(calls_of(scenario).at(0), "ttft_s"), 0.5);
  scenario.routing = RivalRouting{"lmetric"};
  for (const JsonDocument& call : calls_of(scenario)) {
    EXPECT_GT(figure(call, "ttft_s"), 4);
    EXPECT_EQ(figure(call, "queued_s"), 0);
  }
}

TEST(Simulate, TheSameSeedGivesTheSameRunAndAnotherDoesNot) {
  Scenario scenario = small_agents();
  const std::string report = workload::as_text(simulate(scenario));
  EXPECT_EQ(workload::as_text(simulate(scenario)), report);
  scenario.plan.seed = 2;
  EXPECT_NE(workload::as_text(simulate(scenario)), report);
}

TEST(Simulate, ViaShardsShowsTheRouterWhatARealUpstreamWould) {
  struct Spy : LeastCost {
    explicit Spy(std::vector<Load>& its_loads) : loads(its_loads) {}
    std::optional<Route> choose(const RouteRequest& request, std::span<const Candidate> candidates) override {
      for (const Candidate& candidate : candidates) {
        EXPECT_EQ(candidate.tokens[Tier::peer], 0);
        loads.push_back(candidate.load);
      }
      return LeastCost::choose(request, candidates);
    }
    std::vector<Load>& loads;
  };
  std::vector<Load> loads;
  Scenario scenario = small_agents();
  scenario.routing = OwnRouting{[&] { return std::make_unique<Spy>(loads); }, true};
  simulate(scenario);
  ASSERT_GT(loads.size(), 100);
  for (const Load& load : loads) {
    ASSERT_TRUE(load.capabilities.is_upstream);
    ASSERT_FALSE(load.capabilities.peer_fetch || load.capabilities.interleaved_prefill);
  }
}

TEST(Simulate, BlocksMoveOnlyAsEachSetUpAllows) {
  Scenario scenario = small_agents();
  const ByTier<double> own = tiers_of(calls_of(scenario));
  EXPECT_GT(own[Tier::host] * own[Tier::peer], 0);
  EXPECT_EQ(own[Tier::shard], 0);

  std::get<OwnRouting>(scenario.routing).is_via_shards = true;
  const ByTier<double> via_shards = tiers_of(calls_of(scenario));
  EXPECT_GT(via_shards[Tier::shard], 0);
  EXPECT_EQ(via_shards[Tier::host] + via_shards[Tier::peer], 0);

  for (const std::string_view name : rival_names) {
    scenario.routing = RivalRouting{std::string(name)};
    const ByTier<double> deployed = tiers_of(calls_of(scenario));
    EXPECT_GT(deployed[Tier::host], 0) << name;
    EXPECT_EQ(deployed[Tier::peer], 0) << name;
  }
}

TEST(Simulate, TheLogShowsThatTheCheapestCandidateWasChosen) {
  size_t decisions = 0;
  for (const JsonDocument& call : calls_of(small_agents())) {
    const auto candidates = call.root().find("candidates");
    if (!candidates) continue;
    ++decisions;
    ASSERT_EQ(candidates->items().size(), 3);
    std::map<std::string_view, double> costs;
    for (const Json& candidate : candidates->items())
      costs[candidate.at("worker").as_string()] = candidate.at("cost").as_number();
    EXPECT_EQ(costs.at(call.root().at("worker").as_string()), std::ranges::min(costs | std::views::values));
  }
  EXPECT_GT(decisions, 12);
}

TEST(Simulate, AClientActorRunsBesideTheTraffic) {
  class Asker : public Client {
   public:
    explicit Asker(Usage& usage) : usage_(usage) {}

   private:
    void start() override {
      Client::start();
      const SessionId session = open();
      append(session, {.content = "Hello"});
      generate(session, {.max_tokens = 7}, {},
               [this](const Result<Reply>& reply) { usage_ = reply.value().usage; });
    }

    Usage& usage_;
  };
  Usage usage;
  Scenario scenario = scenario_of(cold_calls({20'000}), 0, 2);
  scenario.extra_actors.push_back({{"asker", "asker"}, [&] { return std::make_unique<Asker>(usage); }});
  simulate(scenario);
  EXPECT_EQ(usage.completion_tokens, 7);
}

TEST(Scaled, AFleetIsPaidForFromItsOrderToItsExit) {
  Scenario scenario = scenario_of(cold_calls({1000}), 0, 4);
  scenario.fleet.min_workers = 0;
  const workload::Report cold = simulate(scenario);
  EXPECT_NEAR(cold.all.ttft_s.p90, 94, 2);
  EXPECT_NEAR(*cold.workers, 1, 0.05);
  scenario.fleet.min_workers = 2;
  const workload::Report warm = simulate(scenario);
  EXPECT_LT(warm.all.ttft_s.p90, 1);
  EXPECT_DOUBLE_EQ(*warm.workers, 2);
}

}  // namespace
}  // namespace reprise::sim

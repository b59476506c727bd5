#include <gmock/gmock.h>

#include "apps/gateway/usage/task_meter.hpp"
#include "apps/gateway/usage/traffic_shape.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace reprise::observability {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Observability : public testing::Test, public SimulatedCluster {
 protected:
  void SetUp() override {
    start("front",
          {session_host(), gateway({.rates = {.input = 1e6}}), router("router"), worker("front/worker-0")});
    settle();
  }

  Client turn(const std::string& session, const std::string& prompt) {
    return await(send({"POST",
                       "/v1/completions",
                       {{"x-reprise-session", session}, {"authorization", "Bearer key-one"}},
                       fmt::format(R"({{"prompt": "{}", "max_tokens": 8, "ignore_eos": true}})", prompt)}));
  }

  Client get(const std::string& path) { return await(send({"GET", path})); }

  const std::string long_prompt = std::string(640, 'a');
};

TEST_F(Observability, EachGatewayCountsTheCallsOfAll) {
  const HttpHandler first = handler();
  start("second", {session_host(), gateway({.rates = {.input = 1e6}})});
  settle();
  turn("one", long_prompt);
  await(FakeClient::send(
      first, {"POST",
              "/v1/completions",
              {},
              fmt::format(R"({{"prompt": "{}b", "max_tokens": 8, "ignore_eos": true}})", long_prompt)}));
  scheduler.run_for(1s);
  for (const HttpHandler& gateway_handler : {first, handler()}) {
    const std::string text = await(FakeClient::send(gateway_handler, {"GET", "/metrics"}))->body;
    for (const char* line : {R"(reprise_calls_total{model="toy",outcome="ok"} 2)",
                             R"(reprise_reused_tokens_total{model="toy",tier="device"} 640)",
                             R"(reprise_routing_decisions_total{decision="compute",model="toy"} 1)",
                             R"(reprise_routing_decisions_total{decision="warm_worker",model="toy"} 1)",
                             R"(reprise_first_token_phase_seconds_count{model="toy",phase="fetch"} 2)",
                             R"(reprise_task_cost_sum{model="toy"} 1281)"})
      EXPECT_THAT(text, HasSubstr(std::string(line) + "\n"));
  }
  EXPECT_NEAR(metric("reprise_time_between_tokens_seconds_sum"), 2 * 0.0051, 0.0005);
}

TEST_F(Observability, AModelHasItsQueuesAsSoonAsItHasAWorker) {
  scheduler.run_for(1s);
  start("other", {worker("other/worker-0", {}, {}, "late")});
  settle();
  const std::string text = get("/metrics")->body;
  EXPECT_THAT(text, HasSubstr(R"(reprise_queued_calls{class="agent",model="late"} 0)"));
  EXPECT_THAT(text, HasSubstr(R"(reprise_running_calls{class="agent",model="late"} 0)"));
}

TEST_F(Observability, NoRequestAddsASeries) {
  turn("one", long_prompt);
  const auto lines = [&] { return std::ranges::count(get("/metrics")->body, '\n'); };
  const auto before = lines();
  for (int index = 0; index < 20; ++index) {
    await(
        send({"POST",
              "/v1/completions",
              {{"x-reprise-session", std::to_string(index)}, {"x-reprise-class", "batch"}},
              fmt::format(R"({{"prompt": "x", "max_tokens": 2, "model": "m{0}", "user": "u{0}"}})", index)}));
  }
  EXPECT_EQ(lines(), before);
}

TEST_F(Observability, TheOverviewHasEachTurnOfTheCostliestSessionAndWhyItMissed) {
  turn("cheap", "x");
  turn("costly", long_prompt);
  turn("costly", long_prompt + "b");
  turn("costly", "c" + long_prompt + "b");
  const Client status = get("/admin/status");
  const Json overview = status->last().at("overview");
  const Json costly = overview.at("sessions").items().at(0);
  EXPECT_EQ(costly.at("name").as_string(), "costly");
  const std::vector<Json> turns = costly.at("turns").items();
  ASSERT_EQ(turns.size(), 3);
  EXPECT_EQ(turns[1].at("cached_tokens").as_int(), 640);
  EXPECT_EQ(turns[2].at("miss").as_string(), "history_changed");
  EXPECT_GT(overview.at("flows").items().at(0).at("share").as_number(), 0.8);
  EXPECT_EQ(overview.at("series").items().back().at("calls").as_int(), 4);

  scheduler.run_for(6min);
  EXPECT_EQ(get("/admin/status")->last().at("overview").at("calls").as_int(), 0);
}

TEST_F(Observability, OneTenantIsNotShownAnothersNames) {
  set_tenants("[tenants.one]\nkeys = ['key-one']");
  ASSERT_TRUE(turn("private", long_prompt)->succeeded());
  EXPECT_THAT(get("/admin/status")->body, Not(HasSubstr("private")));
}

CallReport call_at(Seconds began, uint64_t session, uint32_t previous_tokens = 0,
                   uint32_t shared_tokens = 0) {
  return {.call_class = CallClass::agent,
          .task = session / 10,
          .session = session,
          .began = WallTime() + std::chrono::duration_cast<Duration>(began),
          .seconds = 2,
          .ttft_s = 1,
          .status = CallStatus::completed,
          .usage = {.prompt_tokens = 1000,
                    .cached_tokens = shared_tokens,
                    .completion_tokens = 10,
                    .prompt_shape = {1000, previous_tokens, shared_tokens}}};
}

TEST(Tasks, ATaskSpansItsToolCallsUntilTheTurnEnds) {
  TaskMeter meter;
  const Cost cost({.device_s = 1}, {});
  EXPECT_FALSE(meter.add(call_at(0s, 1), cost));
  EXPECT_FALSE(meter.add(call_at(0s, 20), cost));
  CallReport last = call_at(10s, 1);
  last.ends_task = true;
  const TaskMeter::Task task = meter.add(last, cost).value();
  EXPECT_EQ(task.ended - task.began, 12s);
  EXPECT_EQ(task.cost.device_s, 2);
  EXPECT_THAT(meter.take_abandoned(WallTime() + 10min), IsEmpty());
  EXPECT_EQ(meter.take_abandoned(WallTime() + 2h).size(), 1);
}

TEST(TrafficShapes, EachFigureIsWhatItsDefinitionSays) {
  TrafficShape shape = TrafficShape::of(
      {call_at(0s, 1), call_at(1s, 2), call_at(1s, 3), call_at(12s, 1, 800, 600), call_at(598s, 10)});
  EXPECT_EQ(shape.sessions, 4);
  EXPECT_EQ(shape.prefix_stability, 0.75);
  EXPECT_EQ(shape.chain_calls.percentile(1), 2);
  EXPECT_EQ(shape.fan_out.percentile(1), 3);
  EXPECT_EQ(shape.pause_s.percentile(0.5), 10);
  EXPECT_EQ(shape.burstiness, 16);
  EXPECT_DOUBLE_EQ(shape.idle_share, 284.0 / 600);
  EXPECT_EQ(shape.input_to_output, 100);
}

std::string advice_on(TrafficShape shape, const ClusterFeatures& features = {.workers = 2}) {
  shape.calls = 100;
  shape.input_to_output = 100;
  std::string settings;
  for (const Advice& advice : advise(shape, features)) settings += advice.setting;
  return settings;
}

TEST(TrafficShapes, ASettingIsAdvisedOnlyIfItWouldHelpAndIsOff) {
  EXPECT_EQ(advice_on({}), "");
  EXPECT_THAT(advice_on({.changed_share = 0.3}), HasSubstr("reprise explain"));
  EXPECT_THAT(advice_on({.evicted_share = 0.3}), HasSubstr("host_tokens"));
  EXPECT_THAT(advice_on({.evicted_share = 0.3}, {.has_upstreams = true}), HasSubstr("connector"));
  EXPECT_EQ(advice_on({.burstiness = 5}), "a scaler");
  EXPECT_EQ(advice_on({.burstiness = 5}, {.has_scaler = true}), "");
  EXPECT_EQ(advice_on({.cold_workers = 0.5}), "prefill workers (prefill/decode disaggregation)");
  EXPECT_EQ(advice_on({.cold_workers = 0.5}, {.workers = 8}), "");
  EXPECT_THAT(advice_on({}, {.workers = 2, .is_disaggregated = true}), HasSubstr("mixed"));
}

TEST(BeyondLoopback, RoutesThatShowUsersNamesNeedTheAdminKeyEvenWithNoTenants) {
  Simulation server(1);
  server.is_beyond_loopback = true;
  Runtime runtime(server.scheduler, 1);
  runtime.spawn(std::make_unique<Supervisor>(
      std::vector<ChildSpec>{server.gateway(), Simulation::router("router"), server.worker("worker")}));
  server.scheduler.run_for(std::chrono::milliseconds(1));
  EXPECT_TRUE(server.complete(R"({"prompt": "Once", "user": "ada"})")->succeeded());
  for (const char* path : {"/reprise/tasks", "/reprise/tasks/ada", "/admin/status"}) {
    EXPECT_EQ(server.await(server.send({"GET", path}))->status, 403U) << path;
    EXPECT_EQ(server.await(server.send({"GET", path, {{"authorization", "Bearer admin"}}}))->status, 200U)
        << path;
  }
}

}  // namespace
}  // namespace reprise::observability

#include "actors/router/placement/baseline_policies.hpp"
#include "actors/router/tuning.hpp"
#include "actors/shard/memory_disk.hpp"
#include "actors/shard/shard.hpp"
#include "apps/gateway/usage/usage_log.hpp"
#include "schema/limits.hpp"
#include "tests/actors/session/explain/explained_cluster.hpp"

namespace reprise::explained {
namespace {

using namespace std::chrono_literals;

class Records : public Cluster {
 protected:
  /// The record of a reply's one call. It is valid until the next is asked for.
  Json record_of(const Client& reply) {
    answer_ = explain(reply);
    return answer_->last().at("calls").items().at(0);
  }

  Json task_named(const std::string& name) {
    answer_ = get("/reprise/tasks/" + name);
    return answer_->last();
  }

  static double number(const Json& object, std::string_view part, std::string_view key) {
    return object.at(part).at(key).as_number();
  }

 private:
  Client answer_;
};

TEST_F(Records, TheTimesOfACallAddUpToItsWholeAndItsWaitIsQueueing) {
  start_front();
  start_worker("a", {}, {.max_sequences = 1});
  headers["x-reprise-session"] = "mine";
  const Client first = begin(first_turn(), {}, 101);
  scheduler.run_for(10ms);
  const Client second = await(begin(first_turn(filler("laws", 100))));

  const Json alone = record_of(first);
  const double total_s = alone.at("total_s").as_number();
  // Five steps of 5 ms for 2,229 tokens of 0.1 ms and their attention, and then a step for each token.
  EXPECT_NEAR(number(alone, "time", "prefill_s"), 0.273, 0.03);
  EXPECT_NEAR(number(alone, "time", "decode_s"), 0.512, 0.01);
  EXPECT_NEAR(number(alone, "time", "prefill_s") + number(alone, "time", "decode_s"), total_s, 0.01);
  EXPECT_NEAR(number(alone, "cost", "device_s"), total_s, 0.01);
  EXPECT_EQ(number(alone, "time", "fetch_s"), 0);
  EXPECT_NEAR(number(record_of(second), "time", "queue_s"), total_s - 0.01, 0.01);
}

TEST_F(Records, WaitingForADiskIsFetching) {
  const auto disk = std::make_shared<MemoryDisk>(64 << 20, defer());
  start_front();
  start("store", {{{"shard", "store"}, [disk] { return make_shard(0, disk); }}});
  start_worker("a");
  ask(first_turn());
  scheduler.run_for(1s);
  kill("a");
  start_worker("b", {}, {.always_fetch = true});
  disk->latency = 1s;
  const Json call = record_of(ask(first_turn()));
  EXPECT_FALSE(call.find("miss"));
  EXPECT_EQ(number(call, "cached", "disk"), 2224);
  EXPECT_GE(number(call, "time", "fetch_s"), 1);
  EXPECT_LT(number(call, "time", "prefill_s"), 0.02);
}

TEST_F(Records, TheRouteShowsTheChosenWorkerAndTheCheapestFewOfTheRest) {
  start_front();
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) start_worker(name);
  const std::string warm = ask(first_turn())->worker();
  const Json route = record_of(ask(with_turn(first_turn(), "bananas"))).at("route");
  const std::vector<Json> candidates = route.at("candidates").items();
  EXPECT_EQ(route.at("workers").as_int(), 6);
  ASSERT_EQ(candidates.size(), 1 + tuning::route_alternatives);
  EXPECT_EQ(candidates[0].at("worker").as_string(), warm);
  EXPECT_EQ(number(candidates[0], "cached", "device"), 2224);
  for (const Json& other : candidates | std::views::drop(1)) {
    EXPECT_FALSE(other.at("chosen").as_bool());
    EXPECT_EQ(number(other, "cached", "peer"), 2224);
    EXPECT_GT(other.at("cost_s").as_number(), candidates[0].at("cost_s").as_number());
  }
}

TEST_F(Records, AnotherPolicysRouteShowsTheCheaperWorkerThatItDidNotChoose) {
  start_front({{"router", "router"}, [] { return make_router([] { return make_round_robin(false); }); }});
  for (const char* name : {"a", "b"}) start_worker(name);
  ask(first_turn());
  const std::vector<Json> candidates = record_of(ask(first_turn())).at("route").at("candidates").items();
  EXPECT_LT(candidates.at(1).at("cost_s").as_number(), candidates.at(0).at("cost_s").as_number());
}

TEST_F(Records, ATaskAddsUpItsSessionsCallsAndWhatMissesWasted) {
  start_front(router("router"), {"EUR", {.input = 2, .cached_input = 0.5, .output = 10, .device_hour = 3.6}});
  start_worker("a");
  headers["x-claude-code-session-id"] = "fix the build";
  std::vector<Client> replies{
      ask(first_turn()), ask(with_turn(first_turn(), "bananas")),
      ask(with_turn(with_turn(first_turn(filler("laws", 2000)), "bananas"), "cherries"))};
  headers["x-claude-code-agent-id"] = "searcher";
  replies.push_back(ask(first_turn(filler("search", 500), "dates")));
  headers = {{"x-claude-code-session-id", "another task"}};
  ask(first_turn());

  double cached = 0;
  double computed = 0;
  double device_s = 0;
  for (const Client& reply : replies) {
    cached += static_cast<double>(reply->cached_tokens());
    computed += number(reply->last(), "usage", "prompt_tokens") - static_cast<double>(reply->cached_tokens());
    device_s += number(record_of(reply), "cost", "device_s");
  }
  const Json task = task_named("fix the build");
  EXPECT_EQ(task.at("calls").as_int(), 4);
  EXPECT_EQ(task.at("misses").dump(), R"({"system_changed":1})");
  EXPECT_EQ(task.at("last_miss").dump(), replies[2]->last().at("reprise").at("call").dump());
  EXPECT_EQ(number(task, "cost", "computed_tokens"), computed);
  EXPECT_EQ(number(task, "cost", "cached_tokens"), cached);
  EXPECT_EQ(number(task, "cost", "output_tokens"), 16);
  EXPECT_DOUBLE_EQ(number(task, "cost", "device_s"), device_s);
  EXPECT_NEAR(number(task, "cost", "money"), (2 * computed + 0.5 * cached + 10 * 16) / 1e6 + device_s / 1000,
              1e-12);
  EXPECT_EQ(task.at("cost").at("currency").as_string(), "EUR");

  const Json wasted = task.at("cost").at("wasted");
  EXPECT_EQ(wasted.at("tokens").as_int(), 2464);
  EXPECT_NEAR(wasted.at("device_s").as_number(), 0.31, 0.03);
  EXPECT_NEAR(wasted.at("money").as_number(), 1.5 * 2464 / 1e6 + wasted.at("device_s").as_number() / 1000,
              1e-12);
  EXPECT_EQ(get("/reprise/tasks")->last().at("tasks").items().size(), 2U);
}

TEST_F(Records, ATaskKeepsItsOwnNameHoweverLongAndWhateverFlowItIsIn) {
  start_front();
  start_worker("a");
  headers["x-llm-d-inference-fairness-id"] = "team";
  for (const std::string& name : {std::string("one"), std::string(300, 'n')}) {
    headers["x-reprise-session"] = name;
    ask(first_turn());
    EXPECT_EQ(task_named(name).at("calls").as_int(), 1);
  }
}

TEST_F(Records, ACallThatIsCancelledOrLosesItsWorkerCostsWhatItTook) {
  start_front();
  start_worker("a");
  headers["x-reprise-session"] = "cancelled";
  const Client cancelled = begin(first_turn(), R"(, "stream": true)", 5000);
  scheduler.run_for(1s);
  EXPECT_EQ(record_of(cancelled).at("status").as_string(), "running");
  cancelled->hang_up();
  scheduler.run_for(1s);
  EXPECT_EQ(record_of(cancelled).at("status").as_string(), "cancelled");
  const Json task = task_named("cancelled");
  EXPECT_EQ(task.at("unfinished_calls").as_int(), 1);
  EXPECT_NEAR(number(task, "cost", "device_s"), 1, 0.02);
  EXPECT_FALSE(task.at("cost").find("money"));

  const Client resumed = begin(first_turn(), {}, 200);
  scheduler.run_for(500ms);
  kill("a");
  start_worker("b");
  // 200 steps, and the prompt once more.
  EXPECT_NEAR(number(record_of(await(resumed)), "cost", "device_s"), 1.02 + 0.29, 0.04);
}

TEST_F(Records, EachApisIdFindsItsCallAndAMissSaysWhereItIsInThatApisBody) {
  start_front();
  start_worker("a");
  const auto second_reply = [&](const std::string& path, const char* system_key, const char* turns_key) {
    Client reply;
    for (const char* time : {"10:15", "10:16"}) {
      reply = await(post(
          path, fmt::format(
                    R"({{"{0}": "{0} at {1}: {2}", "{3}": [{4}], "max_tokens": 4, "max_output_tokens": 16}})",
                    system_key, time, filler(system_key, 500), turns_key, message_json("user", "Hello"))));
    }
    return reply;
  };
  for (const auto& [reply, place] :
       {std::pair{second_reply("/v1/messages", "system", "messages"), "system"},
        {second_reply("/v1/responses", "instructions", "input"), "instructions"}}) {
    EXPECT_THAT(miss_of(reply), testing::HasSubstr(fmt::format(R"("place":"{}")", place)));
    EXPECT_EQ(record_of(reply).at("miss").dump(), miss_of(reply));
  }
  const Client batch = complete(R"({"prompt": ["one", "two"]})");
  EXPECT_EQ(explain(batch)->last().at("calls").items().size(), 2U);
  EXPECT_EQ(get("/reprise/calls/nonsense")->status, 400U);
  EXPECT_EQ(get("/reprise/calls/0123456789abcdef")->status, 404U);
}

TEST_F(Records, ATenantSeesOnlyItsOwnAndNoRecordHoldsAPrompt) {
  set_tenants(R"(tenants.a = { keys = ["key-a"] }
                 tenants.b = { keys = ["key-b"], shared_cache = "a" })");
  start_front();
  start_worker("a");
  headers = {{"x-api-key", "key-a"}, {"x-reprise-session", "mine"}};
  ask(first_turn(filler("secrets", 500)));
  const Client reply = ask(first_turn(filler("more secrets", 500)));
  EXPECT_THAT(explain(reply)->body, testing::AllOf(testing::HasSubstr("system_changed"),
                                                   testing::Not(testing::HasSubstr("secrets"))));
  const std::string task_id(task_named("mine").at("id").as_string());

  headers = {{"x-api-key", "key-b"}, {"x-reprise-session", "mine"}};
  for (const Client& refused : {explain(reply), get("/reprise/tasks/mine"), get("/reprise/tasks/" + task_id)})
    EXPECT_EQ(refused->status, 404U);
  EXPECT_EQ(get("/reprise/tasks")->body, R"({"tasks":[]})");
  ask(first_turn());
  EXPECT_EQ(task_named("mine").at("calls").as_int(), 1);
  headers = {};
  EXPECT_EQ(explain(reply)->status, 401U);
}

TEST(UsageLog, OneTenantsFloodDropsOnlyItsOwnOldestRecords) {
  UsageLog usage_log({});
  const auto record = [&](uint64_t tenant, uint64_t number) {
    const CallId id{number};
    usage_log.open(id, {.reply = id, .flow = {.tenant = tenant, .id = number}, .date = WallTime(1s)});
    usage_log.charge(id, {.prompt_tokens = 10});
    usage_log.close(id, CallStatus::completed, 1);
  };
  record(1, 0);
  const uint64_t flood = limits::call_record_bytes / sizeof(CallUsage);
  for (uint64_t number = 1; number <= flood; ++number) record(2, number);
  for (const auto& [tenant, number, is_kept] :
       std::vector<std::tuple<uint64_t, uint64_t, bool>>{{1, 0, true}, {2, 1, false}, {2, flood, true}}) {
    EXPECT_EQ(usage_log.calls_of(tenant, CallId{number}).size(), is_kept ? 1U : 0U);
    EXPECT_EQ(usage_log.task(tenant, number) != nullptr, is_kept);
  }
  EXPECT_EQ(usage_log.tasks_of(2).size(), limits::listed_tasks);
}

}  // namespace
}  // namespace reprise::explained

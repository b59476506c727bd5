#include "actors/session/history.hpp"
#include "apps/gateway/api/api_request.hpp"
#include "tests/actors/upstream/pack.hpp"
#include "tests/actors/upstream/upstream_fleet.hpp"

namespace reprise::fronted {
namespace {

using namespace std::chrono_literals;

class Routing : public Fleet {
 protected:
  void list_engines(std::initializer_list<const char*> names) {
    for (const char* name : names) add(name);
    list();
  }

  /// What the router expected the chosen worker to have.
  int64_t expected_of(const Client& reply) {
    const Client record = await(
        send({"GET", fmt::format("/reprise/calls/{}", reply->last().at("reprise").at("call").as_string())}));
    const Json cached =
        record->last().at("calls").items()[0].at("route").at("candidates").items()[0].at("cached");
    return cached.at("device").as_int() + cached.at("host").as_int();
  }
};

TEST_F(Routing, EachConversationFindsItsEngineByAllOfItsMessages) {
  list_engines({"a", "b"});
  const std::array talks{opening("apples", 3000), opening("pears", 3000)};
  const std::array firsts{begin(talks[0]), begin(talks[1])};
  ASSERT_NE(await(firsts[0])->worker(), await(firsts[1])->worker());
  for (const size_t index : {1U, 0U, 0U, 1U}) {
    const Client next = ask(then(talks[index]));
    EXPECT_EQ(next->worker(), firsts[index]->worker());
    EXPECT_GT(next->cached_tokens(), 4900);
    EXPECT_EQ(reason_of(next), "none");
  }
  const Json status = status_of("a");
  EXPECT_EQ(status.at("routing").as_string(), "estimated");
  EXPECT_EQ(status.at("lacks").dump(), R"(["--kv-events-config"])");
  EXPECT_NEAR(status.at("predicted_tokens").as_number() / status.at("reported_tokens").as_number(), 1, 0.02);
}

TEST_F(Routing, ATraceIsCarriedToTheEngine) {
  list_engines({"a"});
  const std::string parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
  headers = {{"traceparent", parent}, {"tracestate", "a=1"}};
  EXPECT_THAT(engine_of(ask(opening("apples"))).last_headers,
              testing::EndsWith("traceparent: " + parent + "\r\ntracestate: a=1\r\n"));
  headers = {{"traceparent", "nonsense"}};
  EXPECT_EQ(engine_of(ask(opening("apples"))).last_headers, "");
}

TEST_F(Routing, ADrainedUpstreamFinishesItsRepliesAndGetsNoMore) {
  list_engines({"a"});
  const Client running = begin(opening("apples"), streamed, 500);
  list_engines({"b"});
  EXPECT_EQ(await(post_as(admin_key, "/admin/drain", R"({"name": "back/a"})"))->status, 202);
  EXPECT_EQ(ask(then(opening("apples")))->worker(), "back/b");
  EXPECT_TRUE(await(running)->succeeded());
  scheduler.run_for(30s);
  EXPECT_FALSE(entry("a"));

  const Client last = begin(opening("pears"), streamed, 500);
  scheduler.run_for(1s);
  terminate("back");
  EXPECT_TRUE(await(last)->succeeded());
}

TEST_F(Routing, AFloodLeavesOneEngineFreeOfLongPromptsWhileThereAreInteractiveRequests) {
  list_engines({"a", "b"});
  for (int index = 0; index < 4; ++index) ask({said("user", about(fmt::format("warm{}", index), 20'000))});
  ask({said("user", "hello")});
  headers = {{"x-reprise-class", "batch"}, {"x-reprise-session", "flood"}};
  for (int index = 0; index < 30; ++index)
    begin({said("user", about(fmt::format("flood{}", index), 20'000))}, streamed, 1);
  headers = {};
  scheduler.run_for(4s);
  Duration longest{};
  for (int index = 0; index < 12; ++index) {
    const Time asked = scheduler.now();
    ask({said("user", "hello")});
    longest = std::max(longest, scheduler.now() - asked);
    scheduler.run_for(330ms);
  }
  EXPECT_LT(longest, 200ms) << "a prompt takes 2 s";
  scheduler.run_for(1min);
  EXPECT_EQ(metric("reprise_open_calls"), 0);
}

class Spreading : public Routing, public testing::WithParamInterface<bool> {};

TEST_P(Spreading, ASharedSystemPromptDoesNotCrowdOneEngineAndLaterTurnsStay) {
  list_engines({"a", "b", "c", "d"});
  std::vector<Client> firsts;
  for (int index = 0; index < 40; ++index) {
    firsts.push_back(begin(opening(std::to_string(index), 200)));
    if (GetParam()) await(firsts.back());
  }
  for (const Client& first : firsts) await(first);
  for (const auto& [name, engine] : engines) EXPECT_LE(engine->bodies.size(), 20U) << name;
  for (int index = 0; index < 40; ++index)
    EXPECT_EQ(ask(then(opening(std::to_string(index), 200)))->worker(), firsts[index]->worker());
}

INSTANTIATE_TEST_SUITE_P(OneAtATime, Spreading, testing::Bool());

TEST_F(Routing, ForksThatHaveWaitedForTheirPrefixDoNotComputeItAgainElsewhere) {
  add("a").token_time = add("b").token_time = 2ms;
  list();
  std::vector<Client> forks(8);
  for (size_t index = 0; index < forks.size(); ++index)
    forks[index] = begin(opening(std::to_string(index), 60), streamed);
  for (const Client& fork : forks) EXPECT_EQ(await(fork)->worker(), await(forks[0])->worker());
}

TEST_F(Routing, AStreamIsLoadUntilItEnds) {
  list_engines({"a"});
  for (int index = 0; index < 5; ++index) begin({said("user", std::to_string(index))}, streamed, 300);
  scheduler.run_for(1s);
  EXPECT_EQ(entry("a")->at("load").at("sequences").as_int(), 5);
  scheduler.run_for(3s);
  EXPECT_EQ(entry("a")->at("load").at("sequences").as_int(), 0);
}

TEST_F(Routing, AnImageAndAnAdapterArePartOfTheKey) {
  add("a").adapters = {"x", "y"};
  list();
  const auto with_image = [](const char* data) {
    return Messages{
        said("system", about("rules", 2000)),
        fmt::format(R"({{"role":"user","content":[{{"type":"image_url","image_url":{{"url":"data:,{}"}}}},)"
                    R"({{"type":"text","text":"{}"}}]}})",
                    data, about("Colour?", 500))};
  };
  ask(with_image("red"));
  EXPECT_NEAR(expected_of(ask(with_image("tan"))), 2000, 20);
  EXPECT_NEAR(expected_of(ask(with_image("red"))), 2500, 30);
  for (const char* adapter : {"x", "y"}) {
    model = adapter;
    EXPECT_EQ(expected_of(ask(with_image("red"))), 0);
  }
  EXPECT_GT(expected_of(ask(with_image("red"))), 0);
  engines["a"]->adapters = {"y"};
  scheduler.run_for(6s);
  EXPECT_EQ(expected_of(ask(with_image("red"))), 0);
}

TEST_F(Routing, AReplyCorrectsTheApproximateIndexAndItsMissGivesTheReason) {
  list_engines({"a"});
  const Messages older{said("user", about("older", 3000))};
  const Messages newer{said("user", about("newer", 3000))};
  ask(older);
  ask(newer);
  engines["a"]->cache.clear();
  const Client recomputed = ask(then(newer));
  EXPECT_EQ(reason_of(recomputed), "upstream_recomputed");
  EXPECT_NEAR(recomputed->last().at("reprise").at("miss").at("missed_tokens").as_number(), 3000, 30);
  const Client evicted = ask(then(older));
  EXPECT_EQ(expected_of(evicted), 0);
  EXPECT_EQ(reason_of(evicted), "evicted");
  EXPECT_GT(expected_of(ask(then(then(newer)))), 3000);
}

TEST_F(Routing, AChangedPromptIsExplainedEvenIfTheEngineReportsNoCachedTokens) {
  add("a").reports_cached_tokens = false;
  list();
  headers["x-reprise-session"] = "one";
  const auto at = [](const char* time) {
    return Messages{said("system", time + about(" rules", 2000)), said("user", "Go.")};
  };
  ask(at("10:15"));
  EXPECT_EQ(reason_of(ask(then(at("10:15")))), "none");
  const Client changed = ask(then(then(at("10:16"))));
  EXPECT_EQ(reason_of(changed), "system_changed");
  EXPECT_EQ(changed->last().at("reprise").at("miss").at("culprit").as_string(), "timestamp");
  EXPECT_THAT(status_of("a").at("lacks").dump(), testing::HasSubstr("--enable-prompt-tokens-details"));
  EXPECT_FALSE(status_of("a").find("reported_tokens"));
}

class Queueing : public Routing, public testing::WithParamInterface<bool> {};

TEST_P(Queueing, TheConcurrencyLimitFindsWhatTheEngineRunsAtOnce) {
  FakeEngine& engine = add("a");
  engine.has_metrics = GetParam();
  engine.step_time = 100ms;
  list();
  std::vector<Client> clients(400);
  for (const size_t max_running : {8U, 200U}) {
    engine.max_running = max_running;
    size_t waiting = 0;
    size_t running = 0;
    for (int turn = 0; turn < 400; ++turn) {
      for (size_t index = 0; index < 2 * max_running + 60 && index < clients.size(); ++index) {
        if (clients[index] && !clients[index]->complete) continue;
        ASSERT_TRUE(!clients[index] || clients[index]->succeeded()) << turn << clients[index]->body;
        clients[index] = begin({said("user", fmt::format("{} {}", turn, index))},
                               std::string(streamed) + R"(,"user":"flood")", 15 + index % 10);
      }
      scheduler.run_for(100ms);
      if (turn < 300) continue;
      waiting += engine.waiting_calls();
      running += engine.open_calls() - engine.waiting_calls();
    }
    EXPECT_GE(running / 100.0, 0.95 * max_running);
    EXPECT_LE(waiting / 100.0, 2 + 0.25 * max_running);
  }
}

INSTANTIATE_TEST_SUITE_P(WithMetrics, Queueing, testing::Bool());

TEST_F(Routing, AnInteractiveRequestDoesNotWaitBehindAFlood) {
  list_engines({"a"});
  for (int index = 0; index < 50; ++index)
    begin({said("user", about(std::to_string(index), 8000))}, std::string(streamed) + R"(,"user":"flood")");
  scheduler.run_for(5s);
  const Time asked = scheduler.now();
  ask({said("user", "Hello")}, streamed);
  EXPECT_LT(scheduler.now() - asked, 1s);  // One of the flood's prompts takes 0.8 s.
}

/// An engine with the toy model's tokenizer, whose events the test writes.
class Events : public Routing {
 protected:
  struct Socket : EventSocket {
    bool can_replay() const override { return false; }
    void replay_from(uint64_t /*sequence*/) override { ADD_FAILURE(); }
  };

  void add_publisher(const std::string& name) {
    add(name).count_tokens = [this](const Json& body) { return tokens_of(body).size() + extra_tokens; };
    engines[name]->reports_cached_tokens = false;
    upstreams[name].open_events = [this, name](uint32_t rank, EventSocket::Listener listener) {
      listener({EventFrame::Kind::connected});
      publishers[name + (rank > 0 ? "#1" : "")] = std::move(listener);
      return std::make_unique<Socket>();
    };
  }

  static Tokens tokens_of(const Json& body) {
    History history(toy::model());
    history.advance(read_request(Api::chat, body).calls.front(), {});
    return history.tokens();
  }

  void store(const std::string& name, const Messages& messages, uint64_t sequence = 0) {
    const JsonDocument body(fmt::format(R"({{"messages":[{}]}})", fmt::join(messages, ",")));
    Tokens tokens = tokens_of(body.root());
    tokens.resize(tokens.size() / 32 * 32);
    std::vector<uint64_t> hashes(tokens.size() / 32);
    std::ranges::generate(hashes, [this] { return ++last_hash_; });
    publishers.at(name)(
        {EventFrame::Kind::live, sequence,
         pack_list(1.0, pack_list(pack_list("BlockStored", hashes, nullptr, tokens, 32, nullptr))).bytes});
    scheduler.run_for(10ms);
  }

  std::map<std::string, EventSocket::Listener> publishers;
  size_t extra_tokens = 0;

 private:
  uint64_t last_hash_ = 0;
};

TEST_F(Events, ACallGoesWhereTheEventsSayItsPromptIsUntilThatEngineRestarts) {
  add_publisher("a");
  add_publisher("b");
  list();
  const Messages talk{said("user", about("apples", 500))};
  store("b", talk, 7);
  const Client warm = ask(then(talk));
  EXPECT_EQ(warm->worker(), "back/b");
  EXPECT_NEAR(expected_of(warm), 2000, 64);
  EXPECT_EQ(status_of("b").at("routing").as_string(), "events");

  store("b", {said("user", about("pears", 500))}, 0);
  EXPECT_EQ(expected_of(ask(then(talk))), 0);
  publishers.at("b")({EventFrame::Kind::live, 1, "not msgpack"});
  scheduler.run_for(10ms);
  EXPECT_EQ(status_of("b").at("events").at("undecodable").as_int(), 1);
}

TEST_F(Events, EachRankIsAWorker) {
  add_publisher("a");
  upstreams["a"].ranks = 2;
  list();
  store("a#1", opening("apples"));
  EXPECT_EQ(ask(opening("apples"))->worker(), "back/a#1");
  EXPECT_EQ(engines["a"]->last_headers, "x-data-parallel-rank: 1\r\n");
}

TEST_F(Events, AnotherTemplateIsAWarningAndRoutingGoesOnByEstimate) {
  add_publisher("a");
  extra_tokens = 5;
  list();
  ask(opening("apples"));
  EXPECT_EQ(status_of("a").at("routing").as_string(), "estimated");
  EXPECT_THAT(status_of("a").at("warning").as_string(), testing::HasSubstr("chat template"));
  EXPECT_GT(expected_of(ask(then(opening("apples")))), 8000);
}

TEST_F(Fleet, OnlyAnEngineWhoseOwnConnectorIsLinkedIsPooled) {
  struct IdleActor : Actor {
    void start() override {}
  };
  add("old").connector_format = 0xA;
  add("new").connector_format = 0xB;
  add("unlinked").connector_format = 0xC;
  add("bare");
  list();
  for (const char* name : {"x/connector-000000000000000a", "y/connector-000000000000000b"})
    node("back").spawn(std::make_unique<IdleActor>(), {std::string(role::connector), name, "big"});
  scheduler.run_for(std::chrono::seconds(1));
  for (const auto& [name, is_pooled] :
       {std::pair("old", true), {"new", true}, {"unlinked", false}, {"bare", false}})
    EXPECT_EQ(status_of(name).at("pooled").as_bool(), is_pooled) << name;
}

}  // namespace
}  // namespace reprise::fronted

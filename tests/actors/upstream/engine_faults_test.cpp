#include "tests/actors/upstream/upstream_fleet.hpp"

#include "actors/upstream/tuning.hpp"
#include "schema/limits.hpp"

namespace reprise::fronted {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class EngineFaults : public Fleet {
 protected:
  EngineFaults() {
    for (const char* name : {"a", "b", "c", "d", "e"}) add(name);
  }

  size_t calls() const {
    size_t total = 0;
    for (const auto& [name, engine] : engines) total += engine->bodies.size();
    return total;
  }

  std::string absent_upstreams() { return entry("keeper-0")->at("upstreams").at("absent").dump(); }

  void make_all_answer(unsigned status, const std::string& body, bool is_stream = false) {
    for (const auto& [name, engine] : engines)
      engine->canned_response = {
          .status = status, .is_event_stream = is_stream, .body = body, .is_last = true};
  }
};

TEST_F(EngineFaults, BeforeItsFirstByteACallGoesElsewhere) {
  list();
  FakeEngine& home = engine_of(ask(opening("a")));
  const Client next = begin(then(opening("a")), {}, 100);
  scheduler.run_for(500ms);
  home.kill();
  EXPECT_EQ(await(next)->text().size(), 100U);
  EXPECT_THAT(absent_upstreams(), HasSubstr("refused"));
  home.is_down = false;
  scheduler.run_for(5s);
  EXPECT_EQ(absent_upstreams(), "[]");
}

TEST_F(EngineFaults, AfterItsFirstByteAStreamEndsWithItsApisError) {
  for (const char* api : {"/v1/chat/completions", "/v1/messages"}) {
    list();
    path = api;
    const size_t before = calls();
    const Client stream = begin(opening("a"), R"(,"stream":true)", 1000);
    scheduler.run_for(1s);
    for (const auto& [name, engine] : engines) {
      if (engine->open_calls() > 0) engine->kill();
    }
    EXPECT_THAT(await(stream)->last().at("error").at("message").as_string(), HasSubstr("cut off"));
    EXPECT_THAT(stream->body, testing::Not(HasSubstr("[DONE]")));
    EXPECT_EQ(calls(), before + 1);
  }
}

TEST_F(EngineFaults, AReplyThatTheEngineGivesUpIsNoSuccess) {
  list();
  const std::string begun = "data: {\"choices\":[{\"delta\":{\"content\":\"x\"}}]}\n\n";
  for (const char* ending :
       {R"(data: {"choices":[{"delta":{},"finish_reason":"abort"}]})", R"(error: {"message":"boom"})"}) {
    make_all_answer(200, begun + ending + "\n\ndata: [DONE]\n\n", true);
    for (const char* api : {"/v1/chat/completions", "/v1/messages"}) {
      path = api;
      EXPECT_TRUE(await(begin(opening("a"), R"(,"stream":true)"))->last().find("error")) << api << ending;
    }
  }
  path = "/v1/chat/completions";
  make_all_answer(200, R"({"choices":[{"message":{"content":"x"},"finish_reason":"abort"}]})");
  EXPECT_EQ(await(begin(opening("a")))->status, 502U);
}

TEST_F(EngineFaults, AStreamThatHangsEndsThoughItsEngineAnswersProbes) {
  list();
  for (const auto& [name, engine] : engines)
    engine->canned_response = {
        .status = 200, .is_event_stream = true, .body = "data: {\"choices\":[{}]}\n\n"};
  EXPECT_THAT(await(begin(opening("a"), streamed))->body, HasSubstr("stopped sending"));
}

TEST_F(EngineFaults, AnEngineThatFallsAsleepGetsNoCalls) {
  list();
  FakeEngine& home = engine_of(ask(opening("a")));
  home.is_asleep = true;
  scheduler.run_for(2s);
  EXPECT_THAT(absent_upstreams(), HasSubstr("asleep"));
  EXPECT_NE(&engine_of(ask(then(opening("a")))), &home);
}

TEST_F(EngineFaults, AnEngineWithSeveralModelsIsProbedForTheOneThatStalled) {
  for (const auto& [name, engine] : engines) engine->second_model = "small";
  list();
  FakeEngine& home = *engines.at(ask(opening("a"))->worker().substr(sizeof "back", 1));
  home.is_stalled = true;
  ask(then(opening("a")));
  scheduler.run_for(10s);
  EXPECT_NE(absent_upstreams(), "[]");
  home.is_stalled = false;
  scheduler.run_for(5s);
  EXPECT_EQ(absent_upstreams(), "[]");
}

TEST_F(EngineFaults, ARetryAfterReachesTheClientOnceEveryEngineHasBeenTried) {
  list();
  make_all_answer(429, "busy");
  for (const auto& [name, engine] : engines) engine->canned_response->retry_after = 30s;
  EXPECT_EQ(await(begin(opening("a")))->headers.at("Retry-After"), "30");
  EXPECT_EQ(calls(), engines.size() + 1);
}

TEST_F(EngineFaults, ARequestThatBreaksEnginesIsTriedOnThreeAndEjectsNone) {
  list();
  make_all_answer(500, R"({"error":{"message":"boom"}})");
  const Client reply = await(begin(opening("a")));
  EXPECT_EQ(reply->status, 502U);
  EXPECT_THAT(reply->body, HasSubstr("boom"));
  EXPECT_EQ(calls(), 1 + limits::engine_retries);
  scheduler.run_for(1s);
  EXPECT_EQ(absent_upstreams(), "[]");
}

TEST_F(EngineFaults, WhatAnEngineRefusesIsRefusedOnce) {
  list();
  make_all_answer(
      200, "data: {\"error\":{\"message\":\"bad grammar\",\"code\":400,\"param\":\"grammar\"}}\n\n", true);
  const Client reply = await(begin(opening("a"), streamed));
  EXPECT_EQ(reply->status, 400U);
  EXPECT_EQ(reply->last().at("error").at("param").as_string(), "grammar");
  EXPECT_EQ(calls(), 1U);
}

TEST_F(EngineFaults, FullEnginesAreA429AndNonsenseIsA502) {
  list();
  make_all_answer(503, "busy");
  EXPECT_EQ(await(begin(opening("a")))->status, 429U);
  EXPECT_EQ(calls(), 1 + limits::fruitless_attempts);
  for (const char* body : {"<html>", "[]", R"({"usage":{"prompt_tokens":-1}})"}) {
    make_all_answer(200, body);
    EXPECT_EQ(await(begin(opening("a")))->status, 502U) << body;
  }
}

TEST_F(EngineFaults, AStallDespiteAPassingHealthCheckEjectsUntilAProbeIsAnswered) {
  list();
  FakeEngine& home = engine_of(ask(opening("a")));
  home.is_stalled = true;
  const Time asked = scheduler.now();
  EXPECT_NE(&engine_of(ask(then(opening("a")))), &home);
  EXPECT_LT(scheduler.now() - asked, tuning::upstream_stall_timeout + 2s);
  EXPECT_THAT(absent_upstreams(), HasSubstr("stalled"));
  scheduler.run_for(10min);
  EXPECT_NE(absent_upstreams(), "[]");
  home.is_stalled = false;
  scheduler.run_for(5s);
  EXPECT_EQ(absent_upstreams(), "[]");
}

TEST_F(EngineFaults, ALongReplyThatIsNotStreamedIsNoStall) {
  for (const auto& [name, engine] : engines) engine->max_running = 1;
  engines["a"]->has_metrics = engines["b"]->has_metrics = false;
  list();
  std::vector<Client> clients;
  clients.reserve(engines.size());
  for (const auto& [name, engine] : engines) clients.push_back(begin({said("user", name)}, {}, 20'000));
  for (const Client& client : clients) EXPECT_TRUE(await(client)->succeeded());
  EXPECT_EQ(calls(), clients.size());
}

TEST_F(EngineFaults, ItStartsWithAllEnginesDownAndServesWhenOneComesUp) {
  for (const auto& [name, engine] : engines) engine->is_down = true;
  list();
  EXPECT_EQ(await(send({"GET", "/health"}))->status, 503U);
  engines["c"]->is_down = false;
  scheduler.run_for(3s);
  EXPECT_EQ(await(send({"GET", "/health"}))->status, 200U);
  EXPECT_EQ(ask(opening("a"))->worker(), "back/c");
}

TEST_F(EngineFaults, AnEngineThatIsNoLongerListedFinishesItsStreamsAndIsForgotten) {
  list();
  const std::string home = ask(opening("a"))->worker();
  const Client stream = begin(then(opening("a")), streamed, 1000);
  scheduler.run_for(1s);
  upstreams.erase(home.substr(sizeof "back"));
  list();
  EXPECT_NE(ask(then(opening("a")))->worker(), home);
  EXPECT_EQ(await(stream)->text().size(), 1000U);
  scheduler.run_for(1s);
  EXPECT_FALSE(entry(home.substr(sizeof "back")));
}

TEST_F(EngineFaults, LosingTheWorkersNodeEndsEveryCall) {
  list();
  const std::array clients{begin(opening("a"), streamed, 1000), begin(opening("b"), {}, 1000)};
  scheduler.run_for(1s);
  kill("back");
  EXPECT_TRUE(await(clients[0])->last().find("error"));
  EXPECT_EQ(await(clients[1])->status, 503U);
}

}  // namespace
}  // namespace reprise::fronted

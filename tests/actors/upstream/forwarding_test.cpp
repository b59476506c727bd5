#include "actors/client/client.hpp"
#include "actors/upstream/proxy/engine_fields.hpp"
#include "schema/limits.hpp"
#include "tests/actors/upstream/upstream_fleet.hpp"

namespace reprise::fronted {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

class Forwarding : public Fleet {
 protected:
  FakeEngine& engine = add("a");
};

TEST_F(Forwarding, AChatAndItsReplyGoThroughByteForByte) {
  list();
  const std::string body =
      R"({ "model": "big", "guided_regex": "a+", "temperature": 1e3, "new": {"x": [1.50, null]},)"
      R"( "messages": [{"role": "ipython", "content": [{"type": "odd"}], "extra": 1}] })";
  const Client reply = chat("\xEF\xBB\xBF" + body + "\r\n");
  EXPECT_EQ(engine.last_text, body);
  EXPECT_THAT(reply->body,
              testing::StartsWith(
                  R"({"id":"theirs","choices":[{"index":0,"message":{"content":"xxx"}}],"novel":1,)"));
  EXPECT_EQ(reply->worker(), "back/a");
  EXPECT_EQ(complete(R"({"model":"big","prompt":["one","two"],"echo":true})")->text(), "xxx");
}

TEST_F(Forwarding, AStreamHasItsUsageOnlyIfItAsks) {
  list();
  for (const char* options :
       {"", R"(,"stream_options":null)", R"(,"stream_options":{"include_usage":false,"odd":1})"}) {
    const Client plain = ask(opening("a"), std::string(R"(,"stream":true)") + options);
    EXPECT_TRUE(engine.last_body().at("stream_options").at("include_usage").as_bool());
    EXPECT_EQ(engine.last_text.find("stream_options"), engine.last_text.rfind("stream_options"));
    EXPECT_THAT(plain->body,
                testing::AllOf(Not(HasSubstr("usage")), testing::EndsWith("\n\ndata: [DONE]\n\n")));
    EXPECT_EQ(plain->text(), "xxx");
  }
  EXPECT_EQ(engine.last_body().at("stream_options").at("odd").as_int(), 1);
  EXPECT_GT(ask(opening("a"), streamed)->cached_tokens(), 2000);
}

TEST_F(Forwarding, MessagesBecomeAChatAndItsCallsComeBackWhole) {
  list();
  engine.canned_response = stream_of(
      {R"({"delta":{"role":"assistant","reasoning":"Hm."}})", R"({"delta":{"content":"Look."}})",
       R"({"delta":{"tool_calls":[{"index":0,"id":"1","function":{"name":"ls"}}]}})",
       R"({"delta":{"tool_calls":[{"index":1,"function":{"name":"cat","arguments":"{\"f\""}}]}})",
       R"({"delta":{"tool_calls":[{"index":1,"function":{"arguments":":1}"}}]},"finish_reason":"stop"})"});
  const Client reply =
      await(post("/v1/messages", R"({"model":"claude","system":"Be brief.","max_tokens":9,"top_k":4,
      "tools":[{"name":"ls","input_schema":{"type":"object"}}],"tool_choice":{"type":"any"},"messages":[
      {"role":"user","content":[{"type":"text","text":"What?"},
                                {"type":"image","source":{"type":"base64","media_type":"image/png","data":"QQ=="}}]},
      {"role":"assistant","content":[{"type":"tool_use","id":"t","name":"ls","input":{}}]},
      {"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":"f"}]}]})"));
  EXPECT_EQ(
      engine.last_text,
      R"({"model":"big","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":[)"
      R"({"type":"text","text":"What?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,QQ=="}}]},)"
      R"({"role":"assistant","content":"","tool_calls":[{"id":"t","type":"function","function":{"name":"ls",)"
      R"("arguments":"{}"}}]},{"role":"tool","content":"f","tool_call_id":"t"}],"tools":[{"type":"function",)"
      R"("function":{"name":"ls","parameters":{"type":"object"}}}],"tool_choice":"required","stream":true,)"
      R"("stream_options":{"include_usage":true},"top_k":4,"max_tokens":9})");
  const std::vector<Json> blocks = reply->last().at("content").items();
  ASSERT_EQ(blocks.size(), 4U) << reply->body;
  EXPECT_EQ(blocks[0].at("thinking").as_string(), "Hm.");
  EXPECT_EQ(blocks[1].at("text").as_string(), "Look.");
  EXPECT_EQ(blocks[2].at("input").dump(), "{}");
  EXPECT_EQ(blocks[3].at("input").dump(), R"({"f":1})");
  EXPECT_EQ(reply->last().at("stop_reason").as_string(), "tool_use");
}

TEST_F(Forwarding, ALimitThatTheContextCannotHoldIsLeftOut) {
  list();
  path = "/v1/messages";
  await(begin({said("user", "Hello")}, {}, 64'000));
  EXPECT_FALSE(engine.last_body().find("max_tokens"));
  EXPECT_EQ(engine.bodies.size(), 1U);

  engine.count_tokens = [](const Json&) { return 30'000; };
  EXPECT_TRUE(await(begin({said("user", "Denser than it looks")}, {}, 4000))->succeeded());
  EXPECT_FALSE(engine.last_body().find("max_tokens"));

  engine.count_tokens = [](const Json&) { return 100; };
  await(begin({said("user", about("lighter", 32'000))}, {}, 2));
  EXPECT_EQ(engine.last_body().at("max_tokens").as_int(), 2);
}

TEST_F(Forwarding, LaterSystemMessagesStayInPlaceAsWhatTheTemplateTakes) {
  const auto roles = [&] {
    std::string all;
    for (const Json& message : engine.last_body().at("messages").items())
      all += message.at("role").as_string().front();
    return all;
  };
  const Messages messages{said("developer", "a"), said("user", "b"), said("developer", "c"),
                          said("system", "d")};
  list();
  ask(messages);
  EXPECT_EQ(roles(), "suss");

  upstreams.clear();
  list();
  upstreams["a"] = {.name = "a", .client = engines["a"]};
  engine.accepts_later_system_messages = false;
  list();
  for (const char* api : {"/v1/chat/completions", "/v1/messages"}) {
    path = api;
    ask(messages);
    EXPECT_EQ(roles(), "suuu");
  }
}

TEST_F(Forwarding, AnOverflowIsToldInEachApisWordsAndProbesNoEngine) {
  engine.context_tokens = add("b").context_tokens = 512;
  list();
  const size_t probes = engine.probes + engines["b"]->probes;
  const std::string text = about("long", 600);
  EXPECT_EQ(await(begin({said("user", text)}))->last().at("error").at("code").as_string(),
            "context_length_exceeded");
  path = "/v1/messages";
  const Client messages = await(begin({said("user", text)}));
  EXPECT_EQ(messages->status, 400U);
  EXPECT_THAT(messages->body, HasSubstr("prompt is too long"));
  const Client responses =
      await(post("/v1/responses", fmt::format(R"({{"input":"{}","stream":true}})", text)));
  EXPECT_EQ(responses->last().at("response").at("error").at("code").as_string(), "context_length_exceeded");
  EXPECT_EQ(engine.bodies.size() + engines["b"]->bodies.size(), 3U + 2)
      << "two are tried again with no limit";
  EXPECT_EQ(engine.probes + engines["b"]->probes, probes);
}

TEST_F(Forwarding, ACallGoesOnlyWhereItFits) {
  engine.context_tokens = 1024;
  FakeEngine& large = add("b");
  list();
  for (const char* topic : {"a", "b", "c"})
    EXPECT_EQ(ask({said("user", about(topic, 2000))})->worker(), "back/b");
  EXPECT_TRUE(engine.bodies.empty());

  engine.count_tokens = large.count_tokens = [](const Json&) { return 2000; };  // Far denser than it looks.
  for (const char* topic : {"d", "e", "f"})
    EXPECT_EQ(ask({said("user", about(topic, 500))})->worker(), "back/b");
  EXPECT_FALSE(engine.bodies.empty());
}

TEST_F(Forwarding, ATenantsScopeIsItsSaltAndNoClientCanSpellAnothers) {
  set_tenants("tenants.a.keys = ['key-a']\ntenants.b.keys = ['key-b']");
  engine.owner = "someone";
  list();
  headers["authorization"] = "Bearer key-a";
  ask(opening("a"));
  const std::string salt(engine.last_body().at("cache_salt").as_string());
  EXPECT_GT(ask(opening("a"))->cached_tokens(), 2000);
  headers["authorization"] = "Bearer key-b";
  EXPECT_EQ(ask(opening("a"), fmt::format(R"(,"cache_salt":"{}")", salt))->cached_tokens(), 0);
  EXPECT_THAT(engine.last_text, Not(HasSubstr(salt)));
  EXPECT_THAT(status_of("a").at("warning").as_string(), HasSubstr("cache_salt"));
}

TEST_F(Forwarding, AliasesAndAdaptersFindTheirPools) {
  aliases = {{"claude-*-haiku*", "small"}, {"claude-*", "big"}, {"tuned-*", "x"}, {"lost", "gone"}};
  FakeEngine& small = add("s");
  small.model = "small";
  add("b").adapters = {"x"};
  list();
  model = "claude-3-5-haiku-latest";
  EXPECT_EQ(ask(opening("a"))->worker(), "back/s");
  EXPECT_EQ(small.last_body().at("model").as_string(), "small");
  model = "claude-opus";
  EXPECT_NE(ask(opening("a"))->worker(), "back/s");
  for (const char* name : {"x", "tuned-1", "x"}) {
    model = name;
    EXPECT_EQ(ask({said("user", about(name, 500))})->worker(), "back/b");
    EXPECT_EQ(engines["b"]->last_body().at("model").as_string(), "x");
  }
  for (const auto& [name, status] : {std::pair("gpt", 404U), std::pair("lost", 503U)}) {
    model = name;
    EXPECT_EQ(await(begin(opening("a")))->status, status);
  }
  EXPECT_EQ(await(send({"GET", "/v1/models"}))->last().at("data").items().size(), 3U);
}

TEST_F(Forwarding, AClientActorTalksToAnUpstream) {
  struct TestClient : reprise::Client {
    using Client::append, Client::generate, Client::open;
  };
  list();
  auto owned = std::make_unique<TestClient>();
  TestClient& client_actor = *owned;
  node("front").spawn(std::move(owned));
  scheduler.run_for(1ms);
  const SessionId session = client_actor.open();
  client_actor.append(session, {.content = "Hello"});
  std::optional<Result<Reply>> reply;
  client_actor.generate(
      session, {.sampling = {.temperature = 0}, .max_tokens = 500}, [](const Delta&) {},
      [&](const Result<Reply>& outcome) { reply = outcome; });
  ASSERT_TRUE(scheduler.run_until([&] { return reply.has_value(); }, 1min));
  EXPECT_EQ(reply->value().text, std::string(500, 'x'));
  EXPECT_EQ(engine.last_body().at("temperature").as_number(), 0);
}

TEST_F(Forwarding, AClientActorsConstraintsReachTheEngineOrAreRefused) {
  struct TestClient : reprise::Client {
    using Client::append, Client::generate, Client::open;
  };
  FakeEngine& unknown = add("b");
  unknown.owner = unknown.model = "unknown";
  list();
  auto owned = std::make_unique<TestClient>();
  TestClient& client_actor = *owned;
  node("front").spawn(std::move(owned));
  scheduler.run_for(1ms);
  const auto error_from = [&](const char* served) {
    const SessionId session = client_actor.open({.model = served});
    client_actor.append(session, {.content = "Hello"});
    std::optional<Result<Reply>> reply;
    client_actor.generate(
        session, {.response_grammar = TextGrammar{TextGrammar::Syntax::choice, R"(["x"])"}, .min_tokens = 2},
        {}, [&](const Result<Reply>& outcome) { reply = outcome; });
    scheduler.run_for(1s);
    return std::string(reply.value() ? "" : reply->error().what());
  };
  EXPECT_EQ(error_from("big"), "");
  EXPECT_THAT(engine.last_text, HasSubstr(R"("min_tokens":2,"structured_outputs":{"choice":["x"]})"));
  EXPECT_THAT(error_from("unknown"), HasSubstr("cannot enforce min_tokens"));
  EXPECT_TRUE(unknown.bodies.empty());
}

TEST(EngineFields, AreInEachEnginesOwnWords) {
  const auto restated = [](EngineKind kind, std::string_view outputs) -> std::string {
    try {
      return fields_for_engine(kind, fmt::format(R"(,"structured_outputs":{},"seed":1)", outputs));
    } catch (const Error& refusal) {
      return refusal.what();
    }
  };
  EXPECT_EQ(restated(EngineKind::sglang, R"({"regex":"a+"})"), R"(,"seed":1,"regex":"a+")");
  EXPECT_EQ(restated(EngineKind::sglang, R"({"grammar":"root ::= a"})"), R"(,"seed":1,"ebnf":"root ::= a")");
  EXPECT_EQ(restated(EngineKind::llama_server, R"({"choice":["a\n","\""]})"),
            R"(,"seed":1,"grammar":"root ::= \"a\\u000a\" | \"\\\"\"")");
  EXPECT_THAT(restated(EngineKind::sglang, R"({"grammar":"start: A"})"), HasSubstr("cannot enforce a Lark"));
  EXPECT_THAT(restated(EngineKind::llama_server, R"({"regex":"a"})"), HasSubstr("cannot enforce a regex"));
  EXPECT_THAT(restated(EngineKind::other, R"({"choice":["a"]})"), HasSubstr("cannot enforce a grammar"));
  EXPECT_EQ(fields_for_engine(EngineKind::sglang, R"(,"min_tokens":2)"), R"(,"min_tokens":2)");
}

TEST_F(Forwarding, ASlowReaderPausesItsEngineAndLosesNothing) {
  list();
  const Client slow = begin(opening("a"), streamed, 20'000);
  slow->reading = false;
  scheduler.run_for(5min);
  EXPECT_LT(engine.sent_chunks, 2 * limits::unread_deltas);
  slow->read_on();
  EXPECT_EQ(await(slow)->text().size(), 20'000U);
}

TEST_F(Forwarding, HangingUpClosesTheEnginesConnectionOrKeepsTheCallFromIt) {
  upstreams["a"].max_concurrency = 1;
  list();
  for (const char* more : {"", streamed}) {
    for (const Duration phase : {50ms, 2000ms}) {
      engine.cache.clear();
      const size_t calls = engine.bodies.size();
      const Client running = begin(opening("a"), more, 4000);
      scheduler.run_for(phase);
      const Client queued = begin(opening("b"), std::string(more) + R"(,"service_tier":"flex")", 4000);
      scheduler.run_for(10ms);
      queued->hang_up();
      scheduler.run_for(10ms);
      running->hang_up();
      scheduler.run_for(10ms);
      EXPECT_EQ(engine.open_calls(), 0U);
      EXPECT_EQ(engine.bodies.size(), calls + 1);
    }
  }
}

TEST_F(Forwarding, StreamsThatAreNotReadArePreemptedOnlyWhenAnotherCallWaits) {
  upstreams["a"].max_concurrency = 2;
  list();
  const std::array stalled{begin(opening("a"), streamed, 20'000), begin(opening("b"), streamed, 20'000)};
  for (const Client& client : stalled) client->reading = false;
  scheduler.run_for(1min);
  EXPECT_EQ(engine.open_calls(), 2U);

  const Time asked = scheduler.now();
  ask(opening("c"));
  EXPECT_LT(scheduler.now() - asked, 1s);
  for (const Client& client : stalled) client->read_on();
  EXPECT_NE(await(stalled[0])->succeeded(), await(stalled[1])->succeeded());
  EXPECT_THAT(stalled[0]->body + stalled[1]->body, HasSubstr("the client stopped reading"));
}

TEST_F(Forwarding, ALongWholeReplyOfAnEngineThatShowsNoProgressIsComputedOnce) {
  engine.max_running = 1;
  engine.has_metrics = false;
  upstreams["a"].stall_timeout = 3s;
  list();
  engine.step_time = 4s;
  EXPECT_EQ(await(begin(opening("a"), {}, 20))->text().size(), 20U);
  EXPECT_EQ(engine.bodies.size(), 1U);
}

}  // namespace
}  // namespace reprise::fronted

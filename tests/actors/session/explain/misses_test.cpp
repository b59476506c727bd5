#include <numeric>

#include "actors/client/client.hpp"
#include "actors/router/placement/baseline_policies.hpp"
#include "actors/session/explain/miss_causes.hpp"
#include "actors/shard/memory_disk.hpp"
#include "actors/shard/shard.hpp"
#include "actors/text/tokenizer/shared_length.hpp"
#include "tests/actors/session/explain/explained_cluster.hpp"

namespace reprise::explained {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// The toy model's tokens before a system prompt's text.
constexpr int system_header = 8;

std::string tool(std::string_view name) {
  return fmt::format(R"({{"type": "function", "function": {{"name": "{}", "description": "{}"}}}})", name,
                     about(name, 300));
}

std::string offering(const std::vector<std::string>& tools) {
  return fmt::format(R"(, "tools": [{}])", fmt::join(tools, ","));
}

/// It shows reasoning only since the last question, and opens a reply in words that it does not keep.
constexpr std::string_view forgetful_template = R"(
{%- set last = namespace(question=0) %}
{%- for message in messages %}
  {%- if message.role == 'user' %}{% set last.question = loop.index0 %}{% endif %}
{%- endfor %}
{%- if brief %}Be brief.{% endif %}
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' }}
  {%- if message.reasoning_content and loop.index0 > last.question %}
    {{- '<think>' + message.reasoning_content + '</think>' }}
  {%- endif %}
  {{- message.content }}
  {%- for call in message.tool_calls %}{{ call.function | tojson }}{% endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n<think>\n\n</think>\n\n' }}{% endif %})";

/// Each test runs with a session that its client names, and with one that is inferred.
class Misses : public Cluster, public testing::WithParamInterface<bool> {
 protected:
  Misses() {
    if (GetParam()) headers["x-reprise-session"] = "mine";
  }

  void serve(const TimedOptions& engine = {}) {
    start_front();
    start_worker("a", engine);
  }

  /// Holds a conversation of three turns with no miss, and returns it.
  Messages converse(Messages messages = opening(), std::string_view more = {}) {
    EXPECT_EQ(miss_of(ask(messages, more)), "none");
    for (const char* topic : {"bananas", "cherries"}) {
      messages = then(messages, topic);
      last = ask(messages, more);
      EXPECT_EQ(miss_of(last), "none");
    }
    return messages;
  }

  int64_t offered() const { return last->last().at("usage").at("prompt_tokens").as_int() / 16 * 16; }

  Client last;
};

INSTANTIATE_TEST_SUITE_P(, Misses, testing::Bool(),
                         [](const auto& named) { return named.param ? "Named" : "Inferred"; });

TEST_P(Misses, GrowingRetryingRewindingAndForkingAreNoMisses) {
  serve();
  const Messages talk = converse();
  const Messages left = then(talk, "dates");
  const Messages right = then(talk, "elderberries");
  Messages long_question = talk;
  long_question.back() = said("user", about("figs", 3000));
  for (const Messages& next :
       {talk, left, right, then(left, "grapes"), then(right, "kiwis"), long_question, talk,
        then(opening(), "lemons"), opening(), opening(about("rules", 2000), "mangoes")})
    EXPECT_EQ(miss_of(ask(next)), "none") << next.back();
}

TEST_P(Misses, ForksAtOnceAndARetryOfACancelledCallAreNoMisses) {
  serve();
  const Client cancelled = begin(opening());
  scheduler.run_for(20ms);
  cancelled->hang_up();
  const Messages talk = converse();
  std::vector<Client> forks;
  for (const char* topic : {"dates", "figs", "grapes", "kiwis"}) forks.push_back(begin(then(talk, topic)));
  for (const Client& fork : forks) EXPECT_EQ(miss_of(await(fork)), "none");
}

TEST_P(Misses, AChangedSystemPromptIsFoundToTheByte) {
  serve();
  Messages talk = then(converse(), "dates");
  talk[0] = said("system", about("rules", 1000) + "Be kind. " + about("rules", 1000));
  EXPECT_EQ(miss_of(ask(talk)),
            fmt::format(R"({{"reason":"system_changed","token":{},"message":0,"role":"system",)"
                        R"("place":"messages[0]","byte":1000,"missed_tokens":{}}})",
                        system_header + 1000, offered() - 1008));
  EXPECT_EQ(miss_of(ask(then(talk, "figs"))), "none");
}

Messages with_result(Messages messages, std::string_view id, std::string_view result) {
  messages.push_back(said(
      "assistant", "", fmt::format(R"(, "tool_calls": [{{"id": "{}", "function": {{"name": "ls"}}}}])", id)));
  messages.push_back(said("tool", result, fmt::format(R"(, "tool_call_id": "{}")", id)));
  return messages;
}

TEST_P(Misses, ClearingTheLatestResultIsAnEditButAnotherAgentsLikeCallIsNone) {
  serve();
  headers["x-reprise-session"] = "alpha";
  ask(with_result(opening(), "a", about("files", 600)));
  EXPECT_THAT(miss_of(ask(with_result(with_result(opening(), "a", "[cleared]"), "b", about("more", 600)))),
              StartsWith(R"({"reason":"history_changed")"));
  headers["x-reprise-session"] = "beta";
  EXPECT_EQ(miss_of(ask(with_result(opening(about("rules", 2000), "pears"), "c", about("others", 900)))),
            "none");
}

TEST_P(Misses, ATimestampInTheSystemPromptIsNamed) {
  serve();
  const auto system_at = [](std::string_view time) {
    return fmt::format("It is {}. {}", time, about("rules", 2000));
  };
  Messages talk = then(converse(opening(system_at("2031-05-04T10:15:59Z"))), "dates");
  talk[0] = said("system", system_at("2031-05-04T10:16:07Z"));
  EXPECT_THAT(miss_of(ask(talk)),
              AllOf(StartsWith(R"({"reason":"system_changed","token":29,"message":0,)"),
                    HasSubstr(R"("culprit":"timestamp")"), Not(HasSubstr("across_sessions"))));
}

TEST_P(Misses, AnAddedToolAndReorderedToolsAreToldApart) {
  serve();
  Messages talk = then(converse(opening(), offering({tool("read"), tool("write")})), "dates");
  EXPECT_THAT(miss_of(ask(talk, offering({tool("write"), tool("read")}))),
              AllOf(HasSubstr("tools_changed"), HasSubstr(R"("culprit":"tools_reordered")")));
  EXPECT_THAT(miss_of(ask(then(talk, "figs"), offering({tool("write"), tool("read"), tool("run")}))),
              AllOf(HasSubstr("tools_changed"), Not(HasSubstr("culprit"))));
}

TEST_P(Misses, OfTwoChangesTheOneThatComesFirstInThePromptIsReported) {
  serve();
  Messages talk = then(converse(opening(), offering({tool("read")})), "dates");
  talk[0] = said("system", about("laws", 2000));
  EXPECT_THAT(miss_of(ask(talk, offering({tool("run")}))),
              StartsWith(R"({"reason":"system_changed","token":8,)"));
}

TEST_P(Misses, AnEditedMessageIsFoundThoughAnEarlierOneDiffersWhereTheTemplateDoesNotLook) {
  serve();
  Messages talk = then(converse(), "dates");
  talk[1] = said("user", about("apples", 200), R"(, "name": "unseen")");
  talk[3] = said("user", about("bananas", 50) + "[trimmed]");
  EXPECT_THAT(miss_of(ask(talk)),
              AllOf(HasSubstr("history_changed"),
                    HasSubstr(R"("message":3,"role":"user","place":"messages[3]","byte":50,)")));
}

TEST_P(Misses, CompactionChangesTheHistory) {
  serve();
  const Messages talk = converse();
  const Messages compacted{talk[0], said("user", about("summary", 100)), talk[4], talk[5]};
  EXPECT_THAT(miss_of(ask(then(compacted, "dates"))),
              StartsWith(R"({"reason":"history_changed","token":2016,"message":1,)"));
}

TEST_P(Misses, ATemplateThatDropsOldReasoningIsNamedButItsWayToOpenAReplyIsNot) {
  add_model(toy::with_template(forgetful_template));
  serve();
  Messages talk = converse();
  talk.push_back(
      said("assistant", "",
           fmt::format(R"(, "reasoning_content": "{}", "tool_calls": [{{"id": "c1", "type": "function", )"
                       R"("function": {{"name": "now", "arguments": "{{}}"}}}}])",
                       about("thoughts", 100))));
  talk.push_back(said("tool", "noon", R"(, "tool_call_id": "c1")"));
  EXPECT_EQ(miss_of(ask(talk)), "none");

  const Client reply = ask(then(talk, "dates"));
  EXPECT_THAT(miss_of(reply),
              AllOf(HasSubstr("history_changed"), HasSubstr(R"("message":6,"role":"assistant")"),
                    HasSubstr(R"("culprit":"reasoning_dropped")")));
  EXPECT_EQ(reply->cached_tokens(), reply->last().at("reprise").at("miss").at("token").as_int() / 16 * 16);
}

TEST_P(Misses, ATemplatesVariablesAreNamed) {
  add_model(toy::with_template(forgetful_template));
  serve();
  EXPECT_THAT(miss_of(ask(then(converse(), "dates"), R"(, "chat_template_kwargs": {"brief": true})")),
              StartsWith(R"({"reason":"system_changed","token":0,"culprit":"template_variables")"));
}

TEST_P(Misses, ATemplateThatMovesTheSystemPromptIsNamed) {
  add_model(toy::with_template(
      "{% for message in messages[1:] %}<|im_start|>"
      "{% if loop.last %}{{ messages[0].content }}{% endif %}{{ message.content }}{% endfor %}"));
  serve();
  ask(opening());
  EXPECT_THAT(miss_of(ask(then(opening(), "dates"))), HasSubstr(R"("culprit":"template_rewrite")"));
}

TEST_P(Misses, ATemplatesOwnDateIsATimestamp) {
  add_model(toy::with_template(
      "{{ strftime_now('%H:%M') }} {% for message in messages %}{{ message.content }}{% endfor %}"));
  serve();
  ask(opening());
  scheduler.run_for(61s);
  EXPECT_THAT(miss_of(ask(then(opening(), "dates"))),
              AllOf(HasSubstr("system_changed"), HasSubstr(R"("culprit":"timestamp")")));
}

TEST_P(Misses, AnotherModelSharesNothing) {
  serve();
  start_worker("b", {.weights = "other"}, {}, "other");
  const Messages talk = then(converse(), "dates");
  model = "other";
  EXPECT_EQ(miss_of(ask(talk)),
            fmt::format(R"({{"reason":"model_changed","token":0,"missed_tokens":{}}})", offered()));
}

TEST_P(Misses, BlocksEvictedByOtherCallsAreReported) {
  serve({.kv_tokens = 4096});
  const Messages talk = then(converse(), "dates");
  complete(fmt::format(R"({{"prompt": "{}", "max_tokens": 1}})", about("noise", 3000)));
  const Client reply = ask(talk);
  EXPECT_EQ(miss_of(reply), fmt::format(R"({{"reason":"evicted","token":{},"missed_tokens":{}}})",
                                        reply->cached_tokens(), offered() - reply->cached_tokens()));
}

TEST_P(Misses, ADeadWorkersBlocksAreReportedAsLost) {
  serve();
  const Messages talk = then(converse(), "dates");
  start_worker("b");
  kill("a");
  EXPECT_EQ(miss_of(ask(talk)),
            fmt::format(R"({{"reason":"worker_lost","token":0,"missed_tokens":{}}})", offered()));
  EXPECT_EQ(miss_of(ask(then(talk, "figs"))), "none");
}

TEST_P(Misses, APolicyThatDoesNotFetchChoseToRecompute) {
  start_front({{"router", "router"}, [] { return make_router([] { return make_round_robin(false); }); }});
  for (const char* name : {"a", "b"}) start_worker(name);
  ask(opening());
  EXPECT_THAT(miss_of(ask(then(opening(), "dates"))),
              StartsWith(R"({"reason":"recompute_was_faster","token":0,)"));
}

TEST_P(Misses, AWorkerThatGivesUpOnASlowDiskFoundRecomputingFaster) {
  const auto disk = std::make_shared<MemoryDisk>(64 << 20, defer());
  serve();
  start("store", {{{"shard", "store"}, [disk] { return make_shard(0, disk); }}});
  settle();
  const Messages talk = then(converse(), "dates");
  scheduler.run_for(1s);
  kill("a");
  start_worker("b");
  disk->latency = 2s;
  EXPECT_THAT(miss_of(ask(talk)), HasSubstr("recompute_was_faster"));
}

class NamedMisses : public Cluster {
 protected:
  NamedMisses() {
    headers["x-reprise-session"] = "mine";
    start_front();
    start_worker("a");
  }

  std::string miss_for(const std::string& prompt) {
    return miss_of(
        await(send({"POST", "/v1/completions", headers, fmt::format(R"({{"prompt": {}}})", prompt)})));
  }
};

TEST_F(NamedMisses, AnotherSaltSharesNothing) {
  ask(opening());
  EXPECT_THAT(miss_of(ask(opening(), R"(, "cache_salt": "pepper")")),
              HasSubstr(R"("token":0,"culprit":"cache_salt")"));
}

TEST_F(NamedMisses, ACallThatTheSessionRefusedDoesNotHideAChange) {
  ask(opening());
  const Messages changed = then(opening(about("laws", 2000)), "dates");
  const std::string unenforceable =
      R"(, "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {"not": {}}}})";
  EXPECT_THAT(await(begin(changed, unenforceable))->body, HasSubstr("cannot be enforced"));
  EXPECT_THAT(miss_of(ask(changed)), StartsWith(R"({"reason":"system_changed","token":8,)"));
}

TEST_F(NamedMisses, AConversationThatFindsItsOwnHistoryAfterAnothersTurnHasNoMiss) {
  ask(opening());
  ask(opening(about("titles", 4000), "naming"));
  EXPECT_EQ(miss_of(ask(then(opening(), "dates"))), "none");
}

TEST_F(NamedMisses, AnEditOfBareTokensIsAMissAndAForkIsNot) {
  std::vector<int> tokens(240);
  std::ranges::iota(tokens, 0);
  EXPECT_EQ(miss_for(fmt::format("{}", tokens)), "none");
  tokens[150] = 7;
  EXPECT_EQ(miss_for(fmt::format("{}", tokens)),
            R"({"reason":"history_changed","token":150,"missed_tokens":80})");
  std::ranges::reverse(std::span(tokens).last(60));
  EXPECT_EQ(miss_for(fmt::format("{}", tokens)), "none");
}

TEST_F(NamedMisses, AnIdInBareTextIsNamed) {
  miss_for(fmt::format(R"("run 5f3a9c1e: {}")", about("text", 500)));
  EXPECT_THAT(miss_for(fmt::format(R"("run 77b0d2e4: {}")", about("text", 500))),
              HasSubstr(R"("token":4,"culprit":"id")"));
}

/// Each call is the first of another session.
class NewSessions : public Cluster {
 protected:
  NewSessions() {
    start_front();
    start_worker("a");
  }

  std::string second_miss(const std::string& first_system, const std::string& second_system) {
    EXPECT_EQ(miss_of(ask(opening(first_system, "apples"))), "none");
    return miss_of(ask(opening(second_system, "bananas")));
  }

  const std::string rules = about("rules", 2000);
};

TEST_F(NewSessions, ATimestampBreaksThePrefixThatTheyWouldShare) {
  EXPECT_EQ(
      second_miss("Today is Friday, May 9, 2031. " + rules, "Today is Saturday, May 10, 2031. " + rules),
      R"({"reason":"system_changed","token":17,"message":0,"role":"system","place":"messages[0]",)"
      R"("byte":9,"culprit":"timestamp","missed_tokens":2032,"across_sessions":true})");
}

TEST_F(NewSessions, AnIdBreaksTheSharedPrefixAndItsCostIsCountedPastATimestamp) {
  EXPECT_THAT(second_miss("Run 0b9c6a52-77e1-4d0a-9f3b-2c1d5e8a7b64 at 10:15. " + rules,
                          "Run e41f07d3-1a2b-4c5d-8e9f-a0b1c2d3e4f5 at 11:42. " + rules),
              HasSubstr(R"("culprit":"id","missed_tokens":2064,"across_sessions":true)"));
}

TEST_F(NewSessions, ToolOrderBreaksTheSharedPrefix) {
  ask(opening(rules, "apples"), offering({tool("read"), tool("write")}));
  EXPECT_THAT(miss_of(ask(opening(rules, "bananas"), offering({tool("write"), tool("read")}))),
              AllOf(HasSubstr("tools_changed"), HasSubstr("tools_reordered"), HasSubstr("across_sessions")));
}

TEST_F(NewSessions, ATimestampAfterWhatTheyShareIsNoMiss) {
  EXPECT_EQ(second_miss(rules + " It is 10:15.", rules + " It is 11:42."), "none");
}

TEST_F(NewSessions, SystemPromptsThatReallyDifferAreNoMiss) {
  EXPECT_EQ(second_miss(about("rules", 500) + "Answer in French. " + rules,
                        about("rules", 500) + "Be terse. " + rules),
            "none");
}

TEST_F(NewSessions, NoneIsComparedWithAnotherTenantsOrAnotherSalts) {
  set_tenants(R"(tenants.a = { keys = ["key-a"] }
                 tenants.b = { keys = ["key-b"], shared_cache = "a" })");
  headers["x-api-key"] = "key-a";
  ask(opening("It is 10:15. " + rules));
  EXPECT_EQ(miss_of(ask(opening("It is 10:16. " + rules), R"(, "cache_salt": "pepper")")), "none");
  headers["x-api-key"] = "key-b";
  EXPECT_EQ(miss_of(ask(opening("It is 10:17. " + rules))), "none");
  EXPECT_THAT(miss_of(ask(opening("It is 10:18. " + rules))), HasSubstr("timestamp"));
}

TEST_F(NewSessions, AClientActorIsToldToo) {
  struct Agent : reprise::Client {
    using Client::append, Client::generate, Client::open;
  };
  auto owned = std::make_unique<Agent>();
  Agent& agent = *owned;
  node("front").spawn(std::move(owned));
  scheduler.run_for(1ms);
  std::optional<Usage> usage;
  for (const char* time : {"It is 10:15. ", "It is 10:16. "}) {
    const SessionId session = agent.open();
    agent.append(session, {.role = Role::system, .content = time + rules});
    agent.append(session, {.content = "Hello"});
    usage.reset();
    agent.generate(session, {.max_tokens = 4}, {},
                   [&](const Result<Reply>& reply) { usage = reply.value().usage; });
    ASSERT_TRUE(scheduler.run_until([&] { return usage.has_value(); }, 1min));
  }
  ASSERT_TRUE(usage->miss);
  EXPECT_EQ(usage->miss->culprit, MissCause::timestamp);
  EXPECT_EQ(usage->miss->token, system_header + 10);
  EXPECT_EQ(usage->route.options.at(0).worker, "a");
}

TEST(MissCauses, TimestampsAndIdsAreKnownByTheirShape) {
  const auto culprit = [](const std::string& one, const std::string& other) {
    const std::string before = "é (" + one + ") é";
    const std::string after = "é (" + other + ") é";
    const auto word = volatile_word_at(before, after, shared_length(before, after));
    EXPECT_EQ(shared_bytes_but_for_volatile_words(before, after) == after.size(), word.has_value()) << one;
    return word ? word->culprit : MissCause::none;
  };
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [one, other] : Pairs{{"2031-05-04", "2031-05-05"},
                                        {"2031-05-04 10:15:59.123456+02:00", "2031-05-04 10:15:59.9+02:00"},
                                        {"Sun May  4 10:15:59", "Mon May  5 09:00:01"},
                                        {"9 May 2031", "10 May 2031"},
                                        {"5/4/2031, 9:59 AM", "5/4/2031, 10:00 AM"},
                                        {"1935655000", "1935655007"}})
    EXPECT_EQ(culprit(one, other), MissCause::timestamp) << one;
  for (const auto& [one, other] : Pairs{{"cch=11111", "cch=22222"},
                                        {"req_8Kx2Lq9Z", "req_Tt71mm4a"},
                                        {"/tmp/3f9a1c/work", "/tmp/b07e55/work"}})
    EXPECT_EQ(culprit(one, other), MissCause::id) << one;
  for (const auto& [one, other] :
       Pairs{{"French", "German"}, {"step 1", "step 2"}, {"May I", "May we"}, {"10:15", "10:15 or so"}})
    EXPECT_EQ(culprit(one, other), MissCause::none) << one;
}

TEST(MissCauses, ToolsAreTheSameWhateverTheOrderOfTheirKeysButNotOfTheirLists) {
  EXPECT_TRUE(are_the_same_tools(R"([{"a":1,"b":{"c":2,"d":3}},{}])", R"([{},{"b":{"d":3,"c":2},"a":1}])"));
  EXPECT_FALSE(are_the_same_tools(R"([{"a":[1,2]}])", R"([{"a":[2,1]}])"));
  EXPECT_FALSE(are_the_same_tools("", "[{}]"));
}

}  // namespace
}  // namespace reprise::explained

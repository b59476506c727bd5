#include <numeric>

#include "actors/client/client.hpp"
#include "actors/router/placement/baseline_policies.hpp"
#include "actors/session/explain/miss_causes.hpp"
#include "actors/shard/memory_disk.hpp"
#include "actors/shard/shard.hpp"
#include "actors/text/tokenizer/common_prefix_length.hpp"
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
                     filler(name, 300));
}

std::string tools_field(const std::vector<std::string>& tools) {
  return fmt::format(R"(, "tools": [{}])", fmt::join(tools, ","));
}

/// This template renders reasoning only after the last question, and its generation prompt differs from how
/// it renders a past reply.
constexpr std::string_view reasoning_dropping_template = R"(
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

  /// Runs a conversation of three turns with no miss, and returns it.
  Messages converse(Messages messages = first_turn(), std::string_view more = {}) {
    EXPECT_EQ(miss_of(ask(messages, more)), "none");
    for (const char* topic : {"bananas", "cherries"}) {
      messages = with_turn(messages, topic);
      last = ask(messages, more);
      EXPECT_EQ(miss_of(last), "none");
    }
    return messages;
  }

  int64_t reusable_tokens() const { return last->last().at("usage").at("prompt_tokens").as_int() / 16 * 16; }

  Client last;
};

INSTANTIATE_TEST_SUITE_P(, Misses, testing::Bool(),
                         [](const auto& named) { return named.param ? "Named" : "Inferred"; });

TEST_P(Misses, GrowingRetryingRewindingAndForkingAreNoMisses) {
  serve();
  const Messages conversation = converse();
  const Messages left = with_turn(conversation, "dates");
  const Messages right = with_turn(conversation, "elderberries");
  Messages long_question = conversation;
  long_question.back() = message_json("user", filler("figs", 3000));
  for (const Messages& next :
       {conversation, left, right, with_turn(left, "grapes"), with_turn(right, "kiwis"), long_question,
        conversation, with_turn(first_turn(), "lemons"), first_turn(),
        first_turn(filler("rules", 2000), "mangoes")})
    EXPECT_EQ(miss_of(ask(next)), "none") << next.back();
}

TEST_P(Misses, ForksAtOnceAndARetryOfACancelledCallAreNoMisses) {
  serve();
  const Client cancelled = begin(first_turn());
  scheduler.run_for(20ms);
  cancelled->hang_up();
  const Messages conversation = converse();
  std::vector<Client> forks;
  for (const char* topic : {"dates", "figs", "grapes", "kiwis"})
    forks.push_back(begin(with_turn(conversation, topic)));
  for (const Client& fork : forks) EXPECT_EQ(miss_of(await(fork)), "none");
}

TEST_P(Misses, AChangedSystemPromptIsFoundToTheByte) {
  serve();
  Messages conversation = with_turn(converse(), "dates");
  conversation[0] = message_json("system", filler("rules", 1000) + "Be kind. " + filler("rules", 1000));
  EXPECT_EQ(miss_of(ask(conversation)),
            fmt::format(R"({{"reason":"system_changed","token":{},"message":0,"role":"system",)"
                        R"("place":"messages[0]","byte":1000,"missed_tokens":{}}})",
                        system_header + 1000, reusable_tokens() - 1008));
  EXPECT_EQ(miss_of(ask(with_turn(conversation, "figs"))), "none");
}

Messages with_result(Messages messages, std::string_view id, std::string_view result) {
  messages.push_back(message_json(
      "assistant", "", fmt::format(R"(, "tool_calls": [{{"id": "{}", "function": {{"name": "ls"}}}}])", id)));
  messages.push_back(message_json("tool", result, fmt::format(R"(, "tool_call_id": "{}")", id)));
  return messages;
}

TEST_P(Misses, ClearingTheLatestResultIsAnEditButAnotherAgentsSimilarCallIsNot) {
  serve();
  headers["x-reprise-session"] = "alpha";
  ask(with_result(first_turn(), "a", filler("files", 600)));
  EXPECT_THAT(
      miss_of(ask(with_result(with_result(first_turn(), "a", "[cleared]"), "b", filler("more", 600)))),
      StartsWith(R"({"reason":"history_changed")"));
  headers["x-reprise-session"] = "beta";
  EXPECT_EQ(miss_of(ask(with_result(first_turn(filler("rules", 2000), "pears"), "c", filler("others", 900)))),
            "none");
}

TEST_P(Misses, ATimestampInTheSystemPromptIsNamed) {
  serve();
  const auto system_at = [](std::string_view time) {
    return fmt::format("It is {}. {}", time, filler("rules", 2000));
  };
  Messages conversation = with_turn(converse(first_turn(system_at("2031-05-04T10:15:59Z"))), "dates");
  conversation[0] = message_json("system", system_at("2031-05-04T10:16:07Z"));
  EXPECT_THAT(miss_of(ask(conversation)),
              AllOf(StartsWith(R"({"reason":"system_changed","token":29,"message":0,)"),
                    HasSubstr(R"("culprit":"timestamp")"), Not(HasSubstr("across_sessions"))));
}

TEST_P(Misses, AnAddedToolAndReorderedToolsAreToldApart) {
  serve();
  Messages conversation =
      with_turn(converse(first_turn(), tools_field({tool("read"), tool("write")})), "dates");
  EXPECT_THAT(miss_of(ask(conversation, tools_field({tool("write"), tool("read")}))),
              AllOf(HasSubstr("tools_changed"), HasSubstr(R"("culprit":"tools_reordered")")));
  EXPECT_THAT(
      miss_of(ask(with_turn(conversation, "figs"), tools_field({tool("write"), tool("read"), tool("run")}))),
      AllOf(HasSubstr("tools_changed"), Not(HasSubstr("culprit"))));
}

TEST_P(Misses, OfTwoChangesTheOneThatComesFirstInThePromptIsBlamed) {
  serve();
  Messages conversation = with_turn(converse(first_turn(), tools_field({tool("read")})), "dates");
  conversation[0] = message_json("system", filler("laws", 2000));
  EXPECT_THAT(miss_of(ask(conversation, tools_field({tool("run")}))),
              StartsWith(R"({"reason":"system_changed","token":8,)"));
}

TEST_P(Misses, AnEditedMessageIsFoundThoughAnEarlierOneDiffersWhereTheTemplateDoesNotLook) {
  serve();
  Messages conversation = with_turn(converse(), "dates");
  conversation[1] = message_json("user", filler("apples", 200), R"(, "name": "unseen")");
  conversation[3] = message_json("user", filler("bananas", 50) + "[trimmed]");
  EXPECT_THAT(miss_of(ask(conversation)),
              AllOf(HasSubstr("history_changed"),
                    HasSubstr(R"("message":3,"role":"user","place":"messages[3]","byte":50,)")));
}

TEST_P(Misses, CompactionChangesTheHistory) {
  serve();
  const Messages conversation = converse();
  const Messages compacted{conversation[0], message_json("user", filler("summary", 100)), conversation[4],
                           conversation[5]};
  EXPECT_THAT(miss_of(ask(with_turn(compacted, "dates"))),
              StartsWith(R"({"reason":"history_changed","token":2016,"message":1,)"));
}

TEST_P(Misses, ATemplateThatDropsOldReasoningIsNamedButItsGenerationPromptIsNot) {
  add_model(toy::with_template(reasoning_dropping_template));
  serve();
  Messages conversation = converse();
  conversation.push_back(message_json(
      "assistant", "",
      fmt::format(R"(, "reasoning_content": "{}", "tool_calls": [{{"id": "c1", "type": "function", )"
                  R"("function": {{"name": "now", "arguments": "{{}}"}}}}])",
                  filler("thoughts", 100))));
  conversation.push_back(message_json("tool", "noon", R"(, "tool_call_id": "c1")"));
  EXPECT_EQ(miss_of(ask(conversation)), "none");

  const Client reply = ask(with_turn(conversation, "dates"));
  EXPECT_THAT(miss_of(reply),
              AllOf(HasSubstr("history_changed"), HasSubstr(R"("message":6,"role":"assistant")"),
                    HasSubstr(R"("culprit":"reasoning_dropped")")));
  EXPECT_EQ(reply->cached_tokens(), reply->last().at("reprise").at("miss").at("token").as_int() / 16 * 16);
}

TEST_P(Misses, AContinuedMessageThatComesBackLongerIsNoEdit) {
  add_model(toy::with_template(reasoning_dropping_template));
  serve();
  const std::string start = filler("start", 100);
  Messages conversation = converse();
  for (const std::string& reasoning : {std::string(), filler("thoughts", 100)}) {
    const std::string member = fmt::format(R"(, "reasoning_content": "{}")", reasoning);
    conversation.push_back(message_json("assistant", start, member));
    EXPECT_EQ(miss_of(ask(conversation, R"(, "continue_final_message": true)")), "none");
    conversation.back() = message_json("assistant", start + " and the rest", member);
    conversation.push_back(message_json("user", "Go on."));
    EXPECT_THAT(miss_of(ask(conversation)), HasSubstr(reasoning.empty() ? "none" : "reasoning_dropped"));
  }
}

TEST_P(Misses, ATemplatesVariablesAreNamed) {
  add_model(toy::with_template(reasoning_dropping_template));
  serve();
  EXPECT_THAT(miss_of(ask(with_turn(converse(), "dates"), R"(, "chat_template_kwargs": {"brief": true})")),
              StartsWith(R"({"reason":"system_changed","token":0,"culprit":"template_variables")"));
}

TEST_P(Misses, ATemplateThatMovesTheSystemPromptIsNamed) {
  add_model(toy::with_template(
      "{% for message in messages[1:] %}<|im_start|>"
      "{% if loop.last %}{{ messages[0].content }}{% endif %}{{ message.content }}{% endfor %}"));
  serve();
  ask(first_turn());
  EXPECT_THAT(miss_of(ask(with_turn(first_turn(), "dates"))), HasSubstr(R"("culprit":"template_rewrite")"));
}

TEST_P(Misses, ATemplatesOwnDateIsATimestamp) {
  add_model(toy::with_template(
      "{{ strftime_now('%H:%M') }} {% for message in messages %}{{ message.content }}{% endfor %}"));
  serve();
  ask(first_turn());
  scheduler.run_for(61s);
  EXPECT_THAT(miss_of(ask(with_turn(first_turn(), "dates"))),
              AllOf(HasSubstr("system_changed"), HasSubstr(R"("culprit":"timestamp")")));
}

TEST_P(Misses, AnotherModelSharesNothing) {
  serve();
  start_worker("b", {.weights = "other"}, {}, "other");
  const Messages conversation = with_turn(converse(), "dates");
  model = "other";
  EXPECT_EQ(miss_of(ask(conversation)),
            fmt::format(R"({{"reason":"model_changed","token":0,"missed_tokens":{}}})", reusable_tokens()));
}

TEST_P(Misses, EvictedBlocksAreNamed) {
  serve({.kv_tokens = 4096});
  const Messages conversation = with_turn(converse(), "dates");
  complete(fmt::format(R"({{"prompt": "{}", "max_tokens": 1}})", filler("noise", 3000)));
  const Client reply = ask(conversation);
  EXPECT_EQ(miss_of(reply), fmt::format(R"({{"reason":"evicted","token":{},"missed_tokens":{}}})",
                                        reply->cached_tokens(), reusable_tokens() - reply->cached_tokens()));
}

TEST_P(Misses, ALostWorkerIsNamed) {
  serve();
  const Messages conversation = with_turn(converse(), "dates");
  start_worker("b");
  kill("a");
  EXPECT_EQ(miss_of(ask(conversation)),
            fmt::format(R"({{"reason":"worker_lost","token":0,"missed_tokens":{}}})", reusable_tokens()));
  EXPECT_EQ(miss_of(ask(with_turn(conversation, "figs"))), "none");
}

TEST_P(Misses, APolicyThatDoesNotFetchChoseToRecompute) {
  start_front({{"router", "router"}, [] { return make_router([] { return make_round_robin(false); }); }});
  for (const char* name : {"a", "b"}) start_worker(name);
  ask(first_turn());
  EXPECT_THAT(miss_of(ask(with_turn(first_turn(), "dates"))),
              StartsWith(R"({"reason":"recompute_was_faster","token":0,)"));
}

TEST_P(Misses, AWorkerThatGivesUpOnASlowDiskFoundRecomputingFaster) {
  const auto disk = std::make_shared<MemoryDisk>(64 << 20, defer());
  serve();
  start("store", {{{"shard", "store"}, [disk] { return make_shard(0, disk); }}});
  settle();
  const Messages conversation = with_turn(converse(), "dates");
  scheduler.run_for(1s);
  kill("a");
  start_worker("b");
  disk->latency = 2s;
  EXPECT_THAT(miss_of(ask(conversation)), HasSubstr("recompute_was_faster"));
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
  ask(first_turn());
  EXPECT_THAT(miss_of(ask(first_turn(), R"(, "cache_salt": "pepper")")),
              HasSubstr(R"("token":0,"culprit":"cache_salt")"));
}

TEST_F(NamedMisses, ACallThatTheSessionRefusedDoesNotHideAChange) {
  ask(first_turn());
  const Messages changed = with_turn(first_turn(filler("laws", 2000)), "dates");
  const std::string unenforceable =
      R"(, "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "text"}}})";
  EXPECT_THAT(await(begin(changed, unenforceable))->body, HasSubstr("names no type"));
  EXPECT_THAT(miss_of(ask(changed)), StartsWith(R"({"reason":"system_changed","token":8,)"));
}

TEST_F(NamedMisses, AConversationThatFindsItsOwnHistoryAfterAnothersTurnHasNoMiss) {
  ask(first_turn());
  ask(first_turn(filler("titles", 4000), "naming"));
  EXPECT_EQ(miss_of(ask(with_turn(first_turn(), "dates"))), "none");
}

TEST_F(NamedMisses, AnEditOfRawTokensIsAMissAndAForkIsNot) {
  std::vector<int> tokens(240);
  std::ranges::iota(tokens, 0);
  EXPECT_EQ(miss_for(fmt::format("{}", tokens)), "none");
  tokens[150] = 7;
  EXPECT_EQ(miss_for(fmt::format("{}", tokens)),
            R"({"reason":"history_changed","token":150,"missed_tokens":80})");
  std::ranges::reverse(std::span(tokens).last(60));
  EXPECT_EQ(miss_for(fmt::format("{}", tokens)), "none");
}

TEST_F(NamedMisses, AnIdInRawTextIsNamed) {
  miss_for(fmt::format(R"("run 5f3a9c1e: {}")", filler("text", 500)));
  EXPECT_THAT(miss_for(fmt::format(R"("run 77b0d2e4: {}")", filler("text", 500))),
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
    EXPECT_EQ(miss_of(ask(first_turn(first_system, "apples"))), "none");
    return miss_of(ask(first_turn(second_system, "bananas")));
  }

  const std::string rules = filler("rules", 2000);
};

TEST_F(NewSessions, ATimestampBreaksTheirSharedPrefix) {
  EXPECT_EQ(
      second_miss("Today is Friday, May 9, 2031. " + rules, "Today is Saturday, May 10, 2031. " + rules),
      R"({"reason":"system_changed","token":17,"message":0,"role":"system","place":"messages[0]",)"
      R"("byte":9,"culprit":"timestamp","missed_tokens":2032,"across_sessions":true})");
}

TEST_F(NewSessions, AnIdBreaksTheirSharedPrefixAndItsCostIsCountedPastATimestamp) {
  EXPECT_THAT(second_miss("Run 0b9c6a52-77e1-4d0a-9f3b-2c1d5e8a7b64 at 10:15. " + rules,
                          "Run e41f07d3-1a2b-4c5d-8e9f-a0b1c2d3e4f5 at 11:42. " + rules),
              HasSubstr(R"("culprit":"id","missed_tokens":2064,"across_sessions":true)"));
}

TEST_F(NewSessions, ReorderedToolsBreakTheirSharedPrefix) {
  ask(first_turn(rules, "apples"), tools_field({tool("read"), tool("write")}));
  EXPECT_THAT(miss_of(ask(first_turn(rules, "bananas"), tools_field({tool("write"), tool("read")}))),
              AllOf(HasSubstr("tools_changed"), HasSubstr("tools_reordered"), HasSubstr("across_sessions")));
}

TEST_F(NewSessions, ATimestampAfterTheirSharedPrefixIsNoMiss) {
  EXPECT_EQ(second_miss(rules + " It is 10:15.", rules + " It is 11:42."), "none");
}

TEST_F(NewSessions, SystemPromptsThatReallyDifferAreNoMiss) {
  EXPECT_EQ(second_miss(filler("rules", 500) + "Answer in French. " + rules,
                        filler("rules", 500) + "Be terse. " + rules),
            "none");
}

TEST_F(NewSessions, NoneIsComparedWithAnotherTenantsOrAnotherSalts) {
  set_tenants(R"(tenants.a = { keys = ["key-a"] }
                 tenants.b = { keys = ["key-b"], shared_cache = "a" })");
  headers["x-api-key"] = "key-a";
  ask(first_turn("It is 10:15. " + rules));
  EXPECT_EQ(miss_of(ask(first_turn("It is 10:16. " + rules), R"(, "cache_salt": "pepper")")), "none");
  headers["x-api-key"] = "key-b";
  EXPECT_EQ(miss_of(ask(first_turn("It is 10:17. " + rules))), "none");
  EXPECT_THAT(miss_of(ask(first_turn("It is 10:18. " + rules))), HasSubstr("timestamp"));
}

TEST_F(NewSessions, AClientActorGetsTheMissToo) {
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
  EXPECT_EQ(usage->miss->cause, MissCause::timestamp);
  EXPECT_EQ(usage->miss->token, system_header + 10);
  EXPECT_EQ(usage->route.options.at(0).worker, "a");
}

TEST(MissCauses, TimestampsAndIdsAreKnownByTheirShape) {
  const auto cause = [](const std::string& one, const std::string& other) {
    const std::string before = "é (" + one + ") é";
    const std::string after = "é (" + other + ") é";
    const auto word = volatile_word_at(before, after, common_prefix_length(before, after));
    EXPECT_EQ(shared_bytes_but_for_volatile_words(before, after) == after.size(), word.has_value()) << one;
    return word ? word->cause : MissCause::none;
  };
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  for (const auto& [one, other] : Pairs{{"2031-05-04", "2031-05-05"},
                                        {"2031-05-04 10:15:59.123456+02:00", "2031-05-04 10:15:59.9+02:00"},
                                        {"Sun May  4 10:15:59", "Mon May  5 09:00:01"},
                                        {"9 May 2031", "10 May 2031"},
                                        {"5/4/2031, 9:59 AM", "5/4/2031, 10:00 AM"},
                                        {"1935655000", "1935655007"}})
    EXPECT_EQ(cause(one, other), MissCause::timestamp) << one;
  for (const auto& [one, other] : Pairs{{"cch=11111", "cch=22222"},
                                        {"req_8Kx2Lq9Z", "req_Tt71mm4a"},
                                        {"/tmp/3f9a1c/work", "/tmp/b07e55/work"}})
    EXPECT_EQ(cause(one, other), MissCause::id) << one;
  for (const auto& [one, other] :
       Pairs{{"French", "German"}, {"step 1", "step 2"}, {"May I", "May we"}, {"10:15", "10:15 or so"}})
    EXPECT_EQ(cause(one, other), MissCause::none) << one;
}

TEST(MissCauses, ToolsAreTheSameWhateverTheOrderOfTheirKeysButNotOfTheirLists) {
  EXPECT_TRUE(are_the_same_tools(R"([{"a":1,"b":{"c":2,"d":3}},{}])", R"([{},{"b":{"d":3,"c":2},"a":1}])"));
  EXPECT_FALSE(are_the_same_tools(R"([{"a":[1,2]}])", R"([{"a":[2,1]}])"));
  EXPECT_FALSE(are_the_same_tools("", "[{}]"));
}

}  // namespace
}  // namespace reprise::explained

// What must hold on each of the chat APIs, streamed or not.

#include <gmock/gmock.h>

#include "apps/gateway/tuning.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"
#include "tests/apps/gateway/any_api.hpp"

namespace reprise::any_api {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const ChatMessage long_system{.role = Role::system, .content = std::string(2000, 's')};
const ChatMessage question{.content = "What is 1 + 2?"};
const ChatMessage calling{.role = Role::assistant,
                          .reasoning = "I should add them, with the tool that is there for it.",
                          .tool_calls = {{"c1", "add", R"({"a": 1, "b": 2})"}}};
const ChatMessage result{.role = Role::tool, .content = "3", .tool_call_id = "c1"};
const ChatMessage answer{.role = Role::assistant, .content = "It is 3."};

constexpr std::string_view call_text =
    "<tool_call>\n{\"name\": \"add\", \"arguments\": {\"a\": 1, \"b\": 2}}\n</tool_call>";

int64_t in_whole_blocks(size_t tokens) {
  return static_cast<int64_t>(tokens / tuning::block_tokens * tuning::block_tokens);
}

class EveryApi : public testing::TestWithParam<std::tuple<Api, bool>> {
 protected:
  ParsedReply ask(const ChatRequest& request) { return parse_reply(api, *server.ask(api, request, stream)); }

  /// The text that the model is given.
  std::string prompt_of(const ChatRequest& request, const TextModel& model = *toy::model()) const {
    const JsonDocument body(body_of(api, request));
    const Chat chat = std::get<Chat>(read_request(api, body.root()).calls.front().prompt);
    return model.chat_template->render(chat, {}).text;
  }

  Api api = std::get<0>(GetParam());
  bool stream = std::get<1>(GetParam());
  ScriptedServer server{{.workers = 2}};
};

TEST_P(EveryApi, AConversationHasTheTokensThatItHasByChatCompletions) {
  // Without a script, the reply is a hash of the prompt's tokens.
  SimulatedServer hashing;
  const auto reply_by = [&](Api by, const ChatRequest& request) {
    return parse_reply(by, *hashing.await(hashing.post(path_of(by), body_of(by, request, stream))));
  };
  ChatRequest request{.messages = {long_system, question, calling, result, answer, question},
                      .has_tools = true,
                      .max_tokens = 16};
  const ParsedReply first = reply_by(Api::chat, request);
  for (const bool in_parts : {false, true}) {
    request.in_parts = in_parts;
    const ParsedReply again = reply_by(api, request);
    EXPECT_EQ(again.text, first.text);
    EXPECT_EQ(again.prompt_tokens, first.prompt_tokens);
    EXPECT_EQ(again.cached_tokens, in_whole_blocks(first.prompt_tokens - 1));
  }
  EXPECT_THAT(prompt_of(request), HasSubstr(call_text));
  request.messages[3].content = "4";
  EXPECT_NE(reply_by(api, request).text, first.text);
}

TEST(EachApi, RefusesTooManyMessagesBeforeItRendersThem) {
  ChatRequest endless{.messages = std::vector<ChatMessage>(limits::chat_messages + 1, {.content = "a"})};
  for (size_t index = 1; index < endless.messages.size(); index += 2)
    endless.messages[index].role = Role::assistant;
  for (const Api api : {Api::chat, Api::responses, Api::messages}) {
    const Simulation::Client client = ScriptedServer().ask(api, endless);
    EXPECT_EQ(client->status, 400);
    EXPECT_TRUE(client->body.contains("over 100000 messages")) << client->body;
  }
}

TEST(EachApi, RefusesTooManyToolsAndCallsLikewise) {
  const auto repeated = [](std::string_view item) {
    return fmt::format("{}", fmt::join(std::views::repeat(item, limits::chat_messages + 1), ","));
  };
  ScriptedServer server;
  const auto refusal_of = [&](const char* path, const std::string& body) {
    return server.await(server.post(path, body))->body;
  };
  EXPECT_THAT(refusal_of("/v1/responses",
                         R"({"input": "a", "tools": [)" + repeated(R"({"type":"custom","name":"f"})") + "]}"),
              HasSubstr("over 100000 tools"));
  EXPECT_THAT(
      refusal_of("/v1/responses",
                 R"({"input": [)" + repeated(R"({"type":"function_call","name":"f","arguments":""})") + "]}"),
      HasSubstr("over 100000 tool calls"));
}

TEST_P(EveryApi, AReplyWithCallsComesBackAsTheHistoryThatIsCached) {
  const std::string generated = fmt::format("<think>\nTwice.\n</think>\n\nAdding.\n{0}\n{0}", call_text);
  server.script_reply(generated);
  const ParsedReply first = ask({.messages = {long_system, question}, .has_tools = true});
  EXPECT_EQ(first.reasoning, "Twice.");
  EXPECT_EQ(first.text, "Adding.");
  EXPECT_EQ(first.finish, Finish::tool_calls);
  ASSERT_EQ(first.calls.size(), 2U);
  EXPECT_NE(first.calls[0].id, first.calls[1].id);

  ChatRequest next{.messages = {long_system,
                                question,
                                {Role::assistant, first.text, "", first.reasoning, "", first.calls}},
                   .has_tools = true};
  for (const ToolCall& call : first.calls) {
    EXPECT_EQ(call.name, "add");
    EXPECT_EQ(JsonDocument(call.arguments).root().dump(), R"({"a":1,"b":2})");
    next.messages.push_back({.role = Role::tool, .content = "3", .tool_call_id = call.id});
  }
  const ParsedReply second = ask(next);
  EXPECT_EQ(second.cached_tokens, in_whole_blocks(first.prompt_tokens + generated.size()));
  EXPECT_EQ(second.worker, first.worker);
}

TEST_P(EveryApi, TextIsRightHoweverItsBytesAndItsStopStringAreCut) {
  struct Row {
    std::string generated;
    uint32_t max_tokens;
    std::string text;
    Finish finish;
  };
  for (const Row& row : std::vector<Row>{{"€ 🙂", 99, "€ 🙂", Finish::stop},
                                         {"A\205B", 99, "A\uFFFDB", Finish::stop},
                                         {"go HALTx", 99, "go ", Finish::stop},
                                         {"HAM", 99, "HAM", Finish::stop},
                                         {"HALT", 2, "HA", Finish::length},
                                         {"okHALT", 99, "ok", Finish::stop},
                                         {"", 99, "", Finish::stop}}) {
    server.script_reply(row.generated);
    const ParsedReply parsed = ask({.messages = {question}, .max_tokens = row.max_tokens, .stop = "HALT"});
    EXPECT_EQ(parsed.text, row.text);
    EXPECT_EQ(parsed.finish, row.finish);
  }
}

TEST_P(EveryApi, AForcedCallAndASchemaAreEnforced) {
  const std::map<Api, std::pair<const char*, const char*>> fields{
      {Api::chat,
       {R"(,"tool_choice":{"type":"function","function":{"name":"add"}})",
        R"(,"response_format":{"type":"json_schema",
                               "json_schema":{"name":"n","schema":{"const":{"n":7}}}})"}},
      {Api::responses,
       {R"(,"tool_choice":{"type":"function","name":"add"})",
        R"(,"text":{"format":{"type":"json_schema","name":"n","schema":{"const":{"n":7}}}})"}},
      {Api::messages,
       {R"(,"tool_choice":{"type":"tool","name":"add"})",
        R"(,"output_config":{"format":{"type":"json_schema","schema":{"const":{"n":7}}}})"}}};
  server.script_reply("<tool_call>" + std::string(300, '}'));
  const ParsedReply forced = ask({.messages = {question}, .has_tools = true, .more = fields.at(api).first});
  ASSERT_EQ(forced.calls.size(), 1U);
  EXPECT_EQ(forced.calls[0].name, "add");
  server.script_reply('{' + std::string(300, '!'));
  const ParsedReply shaped = ask({.messages = {question}, .stop = ":", .more = fields.at(api).second});
  EXPECT_EQ(JsonDocument(shaped.text).root().dump(), R"({"n":7})");
}

TEST_P(EveryApi, ContextOverflowGetsTheErrorThatMakesAgentsCompact) {
  ScriptedServer small({.workers = 2, .engine = {.context_tokens = 512}});
  const auto refused = small.ask(api, {.messages = {{.content = std::string(600, 'a')}}}, stream);
  if (api == Api::responses && stream) {
    EXPECT_EQ(refused->status, 200U);
    EXPECT_EQ(refused->last().at("type").as_string(), "response.failed");
    EXPECT_EQ(refused->last().at("response").at("error").at("code").as_string(), "context_length_exceeded");
    EXPECT_THAT(refused->body, HasSubstr("exceeds the context window"));
  } else if (api == Api::messages) {
    EXPECT_EQ(refused->status, 400U);
    EXPECT_EQ(refused->last().at("error").at("type").as_string(), "invalid_request_error");
    EXPECT_THAT(refused->body, HasSubstr(R"("message":"prompt is too long: 619 tokens > 511 maximum)"));
  } else {
    EXPECT_EQ(refused->status, 400U);
    EXPECT_EQ(refused->last().at("error").at("code").as_string(), "context_length_exceeded");
  }
  EXPECT_EQ(small.metric("reprise_worker_steps_total"), 0);
  EXPECT_EQ(parse_reply(api, *small.ask(api, {.messages = {question}}, stream)).finish, Finish::stop);
}

TEST_P(EveryApi, AnAttributionLineIsNoPartOfThePrompt) {
  const auto with_attribution = [](const std::string& check, const std::string& gap) {
    const std::string line =
        "x-anthropic-billing-header: cc_version=2.1.100.aaa; cc_entrypoint=cli; cch=" + check;
    return ChatRequest{
        .messages = {{.role = Role::system, .content = line + gap + long_system.content}, question}};
  };
  const ParsedReply first = ask(with_attribution("11111;", "\n"));
  const ParsedReply second = ask(with_attribution("22222;", "\n"));
  EXPECT_EQ(second.cached_tokens, in_whole_blocks(first.prompt_tokens - 1));
  EXPECT_EQ(second.worker, first.worker);
  for (const char* gap : {";", "; ", ";\n\n", ";\r\n", "\n"})
    EXPECT_EQ(prompt_of(with_attribution("33333", gap)), prompt_of({.messages = {long_system, question}}))
        << gap;
}

TEST_P(EveryApi, AnEmptySystemPromptIsNone) {
  EXPECT_EQ(prompt_of({.messages = {{.role = Role::system}, question}}), prompt_of({.messages = {question}}));
}

TEST_P(EveryApi, SystemMessagesStayWhereTheyAre) {
  ChatRequest request{
      .messages = {long_system, {.content = "a"}, {.role = Role::system, .content = "note 1"}}};
  const ParsedReply first = ask(request);
  request.messages.insert(request.messages.end(), {{.role = Role::assistant, .content = "b"},
                                                   {.content = "c"},
                                                   {.role = Role::system, .content = "note 2"}});
  EXPECT_THAT(prompt_of(request), testing::ContainsRegex("user\na<.*note 1.*\nb<.*\nc<.*note 2"));
  EXPECT_GE(ask(request).cached_tokens, in_whole_blocks(first.prompt_tokens));
}

TEST_P(EveryApi, ReuseEndsWhereATemplateDropsEarlierReasoning) {
  const auto drops_reasoning = toy::with_template(R"(
    {%- set turn = namespace(start=0) %}
    {%- for message in messages %}
      {%- if message.role == 'user' %}{% set turn.start = loop.index %}{% endif %}
    {%- endfor %}
    {%- for message in messages %}
      {{- message.role + ':' }}
      {%- if message.reasoning_content and loop.index > turn.start %}
        {{- message.reasoning_content }}
      {%- endif %}
      {{- message.content + (message.tool_calls | tojson if message.tool_calls else '') + '\n' }}
    {%- endfor %})");
  server.add_model(drops_reasoning);
  const ChatRequest before{.messages = {long_system, question, calling, result}};
  const ChatRequest after{.messages = {long_system, question, calling, result, answer, question}};
  const std::string first_prompt = prompt_of(before, *drops_reasoning);
  const size_t shared =
      std::ranges::mismatch(first_prompt, prompt_of(after, *drops_reasoning)).in1 - first_prompt.begin();
  ASSERT_EQ(shared, first_prompt.find(calling.reasoning));

  const ParsedReply first = ask(before);
  const ParsedReply second = ask(after);
  EXPECT_EQ(second.cached_tokens, in_whole_blocks(shared));
  EXPECT_EQ(second.worker, first.worker);
}

TEST_P(EveryApi, RetriesBranchesAndCompactionKeepWhatIsStillShared) {
  const ChatMessage long_answer{.role = Role::assistant, .content = std::string(1000, 'a')};
  for (const Simulation::Headers& headers : {Simulation::Headers{}, {{"session-id", "s"}}}) {
    const std::string salt = fmt::format(R"(,"cache_salt":"{}")", headers.size());
    const auto cached = [&](std::vector<ChatMessage> messages) {
      return parse_reply(api,
                         *server.ask(api, {.messages = std::move(messages), .more = salt}, stream, headers))
          .cached_tokens;
    };
    EXPECT_EQ(cached({long_system, question, long_answer, {.content = "One way."}}), 0);
    EXPECT_GE(cached({long_system, question, long_answer, {.content = "One way."}}), 3050);
    EXPECT_GE(cached({long_system, question, long_answer, {.content = "Another."}}), 3040);
    EXPECT_GE(cached({long_system, {.content = "A summary."}}), 2000);
    EXPECT_GE(cached({long_system, question, long_answer, {.content = "One way."}, answer, question}), 3050);
  }
}

TEST_P(EveryApi, AStreamIsKeptAliveThroughALongWait) {
  ScriptedServer slow({.engine = {.step_cost = 50s}});
  slow.script_reply("ok");
  const auto client = slow.post(path_of(api), body_of(api, {.messages = {question}}, stream));
  for (size_t received = 0; !client->complete; received = client->body.size()) {
    slow.scheduler.run_for(tuning::keep_alive_interval + 1ms);
    if (!stream) continue;
    ASSERT_GT(client->body.size(), received);
  }
  EXPECT_EQ(parse_reply(api, *client).text, "ok");
  const char* sign = api == Api::chat       ? ": keep-alive"
                     : api == Api::messages ? "event: ping"
                                            : "response.in_progress";
  EXPECT_EQ(client->body.contains(sign), stream);
}

TEST_P(EveryApi, AFailureAfterTheFirstTokenIsInTheApisOwnForm) {
  server.script_reply(std::string(300, 'x'));
  const auto client = server.post(path_of(api), body_of(api, {.messages = {question}}, stream));
  server.scheduler.run_for(100ms);
  server.runtime.stop(server.runtime.members("gateway").front().address);
  server.await(client);
  EXPECT_EQ(client->status, stream ? 200U : 503U);
  const Json error = client->last().find("response").value_or(client->last()).at("error");
  EXPECT_EQ(error.at(api == Api::responses && stream ? "code" : "type").as_string(),
            api == Api::messages ? "api_error" : "server_error");
}

TEST_P(EveryApi, TheApiIsDetectedFromTheBody) {
  const JsonDocument body(body_of(api, {.messages = {long_system, question, calling, result}}));
  EXPECT_EQ(detect_api(body.root()), api);
  const std::map<Api, const char*> last_places{
      {Api::chat, "messages[3]"}, {Api::responses, "input[4]"}, {Api::messages, "messages[2].content[0]"}};
  EXPECT_THAT(read_request(api, body.root()).places,
              testing::ElementsAre(testing::_, testing::_, testing::_, last_places.at(api)));
}

INSTANTIATE_TEST_SUITE_P(StreamedOrNot, EveryApi,
                         testing::Combine(testing::Values(Api::chat, Api::responses, Api::messages),
                                          testing::Bool()));

}  // namespace
}  // namespace reprise::any_api

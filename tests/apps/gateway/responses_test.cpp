#include <gmock/gmock.h>

#include "apps/gateway/api/responses/response_store.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"
#include "tests/apps/gateway/any_api.hpp"

namespace reprise::responses_test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr std::string_view codex_tools = R"("tools": [{"type": "web_search"},
  {"type": "namespace", "name": "fs",
   "tools": [{"type": "function", "name": "ls", "parameters": {"type": "object"}}]},
  {"type": "namespace", "name": "git", "tools": [{"type": "function", "name": "ls"}]},
  {"type": "custom", "name": "patch"}])";

std::string called(std::string_view name, std::string_view arguments) {
  return fmt::format("<tool_call>\n{{\"name\": \"{}\", \"arguments\": {}}}\n</tool_call>", name, arguments);
}

class Responses : public testing::Test {
 protected:
  Simulation::Client create(const std::string& members, const std::string& key = "key-a") {
    return server.await(server.post_as(key, "/v1/responses", "{" + members + "}"));
  }

  static std::string after(const Simulation::Client& earlier) {
    return fmt::format(R"("previous_response_id": {})", earlier->last().at("id").dump());
  }

  static int64_t input_tokens(const Simulation::Client& client) {
    return client->last().at("usage").at("input_tokens").as_int();
  }

  static int64_t uncached_tokens(const Simulation::Client& client) {
    return input_tokens(client) -
           client->last().at("usage").at("input_tokens_details").at("cached_tokens").as_int();
  }

  any_api::ScriptedServer server{{.tenants = R"(tenants.a = { keys = ["key-a"] }
                                                tenants.b = { keys = ["key-b"], calls = 1 })"}};
};

TEST_F(Responses, CodexToolsAreOfferedAsFunctionsAndComeBackAsThemselves) {
  const std::string generated = called("ls", "{}") + "\n" + called("git__ls", "{}") + "\n" +
                                called("patch", R"({"input": "a\n\"b\""})");
  server.script_reply(generated);
  const auto first = create(fmt::format(R"("input": "hi", "store": false, {})", codex_tools));
  const std::vector<Json> output = first->last().at("output").items();
  ASSERT_EQ(output.size(), 3U) << first->body;
  EXPECT_THAT(output[0].dump(), HasSubstr(R"("name":"ls","namespace":"fs","arguments":"{}")"));
  EXPECT_THAT(output[1].dump(), HasSubstr(R"("name":"ls","namespace":"git")"));
  EXPECT_EQ(output[2].at("type").as_string(), "custom_tool_call");
  EXPECT_EQ(output[2].at("input").as_string(), "a\n\"b\"");

  const std::string history = fmt::format(
      R"("input": [{{"role": "user", "content": "hi"}}, {}, {}, {},
                   {{"type": "custom_tool_call_output", "call_id": {}, "output": "done"}}], {})",
      output[0].dump(), output[1].dump(), output[2].dump(), output[2].at("call_id").dump(), codex_tools);
  const JsonDocument body("{" + history + "}");
  const Chat chat = std::get<Chat>(read_request(Api::responses, body.root()).calls.front().prompt);
  const std::string prompt = toy::model()->chat_template->render(chat, {}).text;
  EXPECT_THAT(prompt, testing::ContainsRegex(R"(<tools>.*"ls".*"git__ls".*"patch".*</tools>)"));
  EXPECT_THAT(prompt, testing::AllOf(HasSubstr(generated), testing::Not(HasSubstr("web_search"))));
  EXPECT_TRUE(create(history)->succeeded());
}

TEST_F(Responses, APreviousResponseBringsItsConversationButNotItsInstructions) {
  server.script_reply("<think>\nHm.\n</think>\n\nOne.");
  const auto first = create(R"("instructions": "Old.", "input": "1?")");
  server.script_reply("Two.");
  const auto second = create(after(first) + R"(, "input": "2?")");
  const auto third = create(after(second) + R"(, "instructions": "New.", "input": "3?")");
  const auto whole = create(fmt::format(
      R"("instructions": "New.", "input": [{{"role": "user", "content": "1?"}}, {}, {},
         {{"role": "user", "content": "2?"}}, {}, {{"role": "user", "content": "3?"}}])",
      first->last().at("output").items().at(0).dump(), first->last().at("output").items().at(1).dump(),
      second->last().at("output").items().at(0).dump()));
  EXPECT_EQ(input_tokens(whole), input_tokens(third));
  EXPECT_LE(uncached_tokens(whole), tuning::block_tokens);
  EXPECT_EQ(input_tokens(create(after(first) + R"(, "input": "B?")")), input_tokens(second));
}

TEST_F(Responses, AResponseThatIsNotThereSaysSo) {
  const auto expect_lost = [&](const Simulation::Client& earlier, const char* key) {
    const auto refused = create(after(earlier) + R"(, "input": "more")", key);
    EXPECT_EQ(refused->status, 400U);
    EXPECT_THAT(refused->body,
                HasSubstr(R"("param":"previous_response_id","code":"previous_response_not_found")"));
  };
  expect_lost(create(R"("input": "hi", "store": false)"), "key-a");
  const auto stored = create(R"("input": "hi")");
  expect_lost(stored, "key-b");
  server.scheduler.run_for(limits::session_idle - 2min);
  EXPECT_TRUE(create(after(stored))->succeeded());
  server.scheduler.run_for(limits::session_idle + 2min);
  expect_lost(stored, "key-a");
}

TEST(ResponseStore, PastItsBudgetTheTenantThatHoldsTheMostLosesWhatItUsedLeastRecently) {
  ResponseStore store;
  const auto has = [&](uint64_t tenant, const std::string& id) {
    ApiRequest request{.calls = {Call{}}, .responses = {.previous_id = id}};
    try {
      store.prepend_history(tenant, request, {});
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  const ChatMessage large{.content = std::string(limits::stored_response_bytes / 4, 'a')};
  store.save(1, "quiet", {"", {{.content = "hi"}}}, {});
  store.save(2, "root", {"", {large}}, {});
  store.save(2, "other", {"", {large}}, {});
  store.save(2, "child", {"root", {large}}, {});
  store.save(2, "grandchild", {"child", {large}}, {});
  EXPECT_LE(store.bytes(), limits::stored_response_bytes);
  EXPECT_FALSE(has(2, "other"));
  EXPECT_TRUE(has(2, "grandchild"));
  EXPECT_TRUE(has(1, "quiet"));

  store.save(2, "orphan", {"other", {}}, {});
  EXPECT_FALSE(has(2, "orphan"));
  store.drop_expired(Time() + limits::session_idle);
  EXPECT_EQ(store.bytes(), 0U);
}

TEST_F(Responses, AForcedFunctionWithNoParametersGetsNoArguments) {
  server.script_reply(called("now", R"({"zone": 1})"));
  const auto reply =
      create(R"("input": "hi", "tools": [{"type": "function", "name": "now"}], "tool_choice": "required",
                               "parallel_tool_calls": false)");
  EXPECT_EQ(reply->last().at("output").items().back().at("arguments").as_string(), "{}");
}

TEST_F(Responses, CodexIsToldToBackOffInTheOneWayThatItRetries) {
  server.script_reply(std::string(1000, 'x'));
  const std::string body = R"({"input": "hi", "stream": true})";
  server.post_as("key-b", "/v1/responses", body);
  server.scheduler.run_for(50ms);
  EXPECT_EQ(server.await(server.post_as("key-b", "/v1/responses", body))->status, 429U);
  const auto codex =
      server.await(server.post_as("key-b", "/v1/responses", body, {{"originator", "codex_exec"}}));
  EXPECT_THAT(codex->last().at("response").at("error").dump(),
              testing::ContainsRegex("rate_limit_exceeded.*try again in [0-9]+ms"));
}

TEST_F(Responses, AnUnsupportedFieldIsRefusedByName) {
  for (const auto& [members, param] : std::vector<std::pair<std::string, std::string>>{
           {R"("tools": [])", "input"},
           {R"("input": [])", "input"},
           {R"("input": 5)", "input"},
           {R"("input": [{"type": "item_reference", "id": "x"}])", "input[0].id"},
           {R"("input": "hi", "background": true)", "background"},
           {R"("input": "hi", "prompt_cache_options": {"prewarm": true})", "prompt_cache_options.prewarm"},
           {R"("input": "hi", "conversation": "c")", "conversation"},
           {R"("input": "hi", "include": ["message.output_text.logprobs"])", "include[0]"},
           {R"("input": "hi", "tools": [{"type": "namespace", "tools": [], "name": ")" +
                std::string(257, 'n') + "\"}]",
            "tools[0].name"},
           {R"("input": "hi", "tools": [{"type": "web_search"}], "tool_choice": "required")", "tool_choice"},
           {R"("input": "hi", "tool_choice": {"type": "function", "name": "f"})", "tool_choice.name"},
           {R"("input": "hi", "tool_choice": {"type": "some"})", "tool_choice.type"}}) {
    const auto refused = create(members);
    ASSERT_EQ(refused->status, 400U) << members;
    EXPECT_EQ(refused->last().at("error").at("param").as_string(), param);
  }
  EXPECT_TRUE(
      create(R"("input": "hi", "background": false, "truncation": "disabled", "novelty": {})")->succeeded());
}

}  // namespace
}  // namespace reprise::responses_test

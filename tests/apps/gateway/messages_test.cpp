#include <gmock/gmock.h>

#include "tests/apps/gateway/any_api.hpp"

namespace reprise::messages_test {
namespace {

using testing::HasSubstr;

const std::string hello = R"("messages": [{"role": "user", "content": "hi"}])";

Chat chat_of(const std::string& members) {
  const JsonDocument body("{" + members + "}");
  return std::get<Chat>(read_request(Api::messages, body.root()).calls.front().prompt);
}

class Messages : public testing::Test {
 protected:
  Simulation::Client create(const std::string& members, const std::string& path = "/v1/messages") {
    return server.await(server.post(path, "{" + members + "}"));
  }

  any_api::ScriptedServer server{{.engine = {.context_tokens = 4096}}};
};

TEST_F(Messages, InputTokensSplitIntoCacheReadsWritesAndTheRest) {
  const auto with = [](const char* check, const char* control) {
    return fmt::format(
        R"("system": [{{"type": "text", "text": "x-anthropic-billing-header: cc_version=2; cch={};"}},
                                     {{"type": "text", "text": "{}", "cache_control": {}}}], {})",
        check, std::string(2000, 's'), control, hello);
  };
  const auto warmed = create(with("11111", R"({"type": "ephemeral", "ttl": "1h"})") + R"(, "max_tokens": 0)");
  EXPECT_THAT(warmed->body,
              HasSubstr(R"("content":[],"usage":{"input_tokens":15,"cache_read_input_tokens":0,)"
                        R"("cache_creation_input_tokens":2016,"cache_creation":)"
                        R"({"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":2016},)"
                        R"("output_tokens":0)"));
  const auto streamed = create(with("22222", "null") + R"(, "stream": true)");
  EXPECT_THAT(
      streamed->documents.front().root().at("message").at("usage").dump(),
      HasSubstr(R"("input_tokens":15,"cache_read_input_tokens":2016,"cache_creation_input_tokens":0)"));
  EXPECT_EQ(create(with("33333", "null"), "/v1/messages/count_tokens")->body, R"({"input_tokens":2031})");
}

TEST_F(Messages, CountingTakesAnyConversationAndRunsNothing) {
  const size_t actors = server.runtime.actor_count();
  const std::string members = fmt::format(
      R"("messages": [{{"role": "user", "content": "{}"}}, {{"role": "assistant", "content": "ok"}}])",
      std::string(5000, 'a'));
  EXPECT_GT(create(members, "/v1/messages/count_tokens")->last().at("input_tokens").as_int(), 5000);
  EXPECT_EQ(server.metric("reprise_worker_steps_total"), 0);
  EXPECT_EQ(server.runtime.actor_count(), actors);
}

TEST_F(Messages, AReplySaysWhatEndedIt) {
  server.script_reply("go HALT");
  EXPECT_THAT(create(hello + R"(, "stop_sequences": ["END", "HALT"])")->body,
              HasSubstr(R"("stop_reason":"stop_sequence","stop_sequence":"HALT")"));
  server.script_reply(std::string(5000, 'x'));
  EXPECT_EQ(create(hello + R"(, "max_tokens": 32000)")->last().at("stop_reason").as_string(),
            "model_context_window_exceeded");
}

TEST(MessagesRequest, ResultsComeBeforeTheRestOfTheirTurn) {
  const Chat chat = chat_of(R"("messages": [{"role": "user", "content": [
      {"type": "tool_result", "tool_use_id": "a"},
      {"type": "text", "text": "reminder"},
      {"type": "tool_result", "tool_use_id": "b", "is_error": true,
       "content": [{"type": "tool_reference", "tool_name": "ls"}]}]}])");
  using testing::Field;
  EXPECT_THAT(chat.messages, testing::ElementsAre(Field(&ChatMessage::tool_call_id, "a"),
                                                  Field(&ChatMessage::content, "Error: ls"),
                                                  Field(&ChatMessage::content, "reminder")));
}

TEST(MessagesRequest, AnImageInAResultBecomesANote) {
  const Chat chat = chat_of(R"("messages": [{"role": "user", "content": [
      {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "image"}]}]}])");
  EXPECT_THAT(chat.messages.at(0).content, HasSubstr("An image is left out"));
}

TEST(MessagesRequest, ThinkingIsTheTemplatesSwitchUnlessThatIsSetByName) {
  EXPECT_EQ(chat_of(hello).variables, "");
  EXPECT_EQ(chat_of(hello + R"(, "thinking": {"type": "adaptive"})").variables,
            R"({"enable_thinking":true})");
  const std::string disabled = hello + R"(, "thinking": {"type": "disabled"}, "chat_template_kwargs": )";
  EXPECT_EQ(chat_of(disabled + R"({"a": 1})").variables, R"({"a":1,"enable_thinking":false})");
  EXPECT_EQ(chat_of(disabled + R"({"enable_thinking": true})").variables, R"({"enable_thinking":true})");
  EXPECT_EQ(chat_of(disabled + R"({"enable_thinking": null})").variables, R"({"enable_thinking":false})");
}

TEST_F(Messages, AnUnsupportedFieldIsRefusedByName) {
  for (const auto& [members, error_text] : std::vector<std::pair<std::string, std::string>>{
           {R"("system": "s", "messages": [])", "messages must not be empty"},
           {R"("messages": [{"role": "user", "content": "a"}, {"role": "assistant",
               "content": [{"type": "tool_use", "name": "b"}]}])",
            "cannot be continued, since it has tool calls"},
           {hello + R"(, "max_tokens": -1)", "max_tokens must be from 0"},
           {hello + R"(, "thread": {"type": "continue"})", "thread is not supported"},
           {hello + R"(, "tool_choice": {"type": "any"})", "there are no tools"},
           {hello + R"(, "tool_choice": {"type": "some"})", "tool_choice.type must be"}}) {
    const auto refused = create(members);
    EXPECT_EQ(refused->status, 400U) << members;
    EXPECT_THAT(refused->body,
                testing::StartsWith(R"({"type":"error","error":{"type":"invalid_request_error")"));
    EXPECT_THAT(refused->body, HasSubstr(error_text));
  }
  EXPECT_TRUE(
      create(hello +
             R"(, "context_management": {"edits": []}, "output_config": {"effort": "high"}, "novelty": 1)")
          ->succeeded());
}

TEST(MessagesErrors, HaveAnthropicsStatusesAndTypes) {
  for (const auto& [error, status, type] : std::vector<std::tuple<Error, unsigned, std::string>>{
           {Error::overloaded(""), 529, "overloaded_error"},
           {Error::rate_limited(""), 429, "rate_limit_error"},
           {Error::unavailable(""), 503, "api_error"},
           {{Remedy::fix_request, "", "invalid_api_key"}, 401, "authentication_error"},
           {{Remedy::fix_request, "", "model_not_found"}, 404, "not_found_error"}}) {
    const HttpResponse response = error_response(error, Vendor::anthropic);
    EXPECT_EQ(response.status, status);
    EXPECT_THAT(response.body, HasSubstr(type));
  }
}

}  // namespace
}  // namespace reprise::messages_test

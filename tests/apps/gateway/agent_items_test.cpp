// The special item types that agents send. tests/e2e/test_sdk_unions.py tries every type; these tests check
// what the model gets.

#include <gmock/gmock.h>

#include "tests/apps/gateway/any_api.hpp"

namespace reprise {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Chat chat_read_from(Api api, std::string_view members) {
  const JsonDocument body(fmt::format("{{{}}}", members));
  return std::get<Chat>(read_request(api, body.root()).calls.front().prompt);
}

TEST(AgentItems, ASubAgentGetsItsTaskUnlessThatIsReallyEncrypted) {
  const auto task = [](const char* text) {
    return chat_read_from(Api::responses,
                          fmt::format(R"("input": [{{"type": "agent_message", "author": "/root",
        "content": [{{"type": "encrypted_content", "encrypted_content": "{}"}}]}}])",
                                      text))
        .messages.at(0)
        .content;
  };
  EXPECT_EQ(task("Count the herons."), "Count the herons.");
  EXPECT_THAT(task("gAAAAABo"), AllOf(HasSubstr("left out"), Not(HasSubstr("gAAAA"))));
}

TEST(AgentItems, ToolsAreAddedAndRemovedInMidConversation) {
  const Chat chat = chat_read_from(Api::messages, R"(
      "tools": [{"name": "weather", "input_schema": {}}, {"name": "clock", "input_schema": {}}],
      "messages": [{"role": "user", "content": "Hi"}, {"role": "system", "content": [
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "clock"}},
        {"type": "tool_addition", "tool": {"type": "tool_definition",
                                           "definition": {"name": "tides", "input_schema": {}}}}]}])");
  EXPECT_THAT(chat.tools, AllOf(HasSubstr("weather"), HasSubstr("tides"), Not(HasSubstr("clock"))));
  EXPECT_THAT(chat.messages.back().content, HasSubstr("The tool clock is not available"));
}

TEST(AgentItems, ASummaryReplacesEarlierTurns) {
  const Chat chat = chat_read_from(Api::messages, R"("system": "Rules", "messages": [
      {"role": "user", "content": "Long ago"},
      {"role": "assistant", "content": [{"type": "compaction", "content": "We counted herons."}]},
      {"role": "user", "content": "Go on"}])");
  ASSERT_EQ(chat.messages.size(), 3U);
  EXPECT_EQ(chat.messages[0].content, "Rules");
  EXPECT_THAT(chat.messages[1].content, HasSubstr("We counted herons."));
}

TEST(AgentItems, OnlyALastTriggerAsksForASummary) {
  for (const std::string_view more : {"", R"(, {"type": "compaction", "encrypted_content": "So far."})"}) {
    const JsonDocument body(fmt::format(R"({{"input": [{{"type": "compaction_trigger"}}{}]}})", more));
    EXPECT_EQ(read_request(Api::responses, body.root()).responses.compacts, more.empty());
  }
}

TEST(AgentItems, TextIsReadFromUnknownOutputsAndFiles) {
  const Chat chat = chat_read_from(Api::responses, R"("input": [
      {"type": "novel_output", "call_id": "1", "result": {"data": "egret"}},
      {"role": "user", "content": [{"type": "input_file", "file_data": "aGVyb24="},
                                   {"type": "input_file", "file_data": "JVBERi0x"}]}])");
  EXPECT_THAT(chat.messages.at(0).content, HasSubstr("egret"));
  EXPECT_THAT(chat.messages.at(1).content, testing::StartsWith("heron\n[A file that is not text"));
}

TEST(AgentItems, TheEffortReachesABuiltInTemplate) {
  EXPECT_THAT(chat_read_from(Api::responses, R"("input": "Hi", "reasoning": {"effort": "low"})").variables,
              HasSubstr(R"("reasoning_effort":"low")"));
  for (const auto& [api, members] : {std::pair(Api::chat, R"("reasoning_effort": "low")"),
                                     std::pair(Api::messages, R"("output_config": {"effort": "low"})")}) {
    const std::string body = fmt::format(R"("messages": [{{"role": "user", "content": "Hi"}}], {})", members);
    EXPECT_THAT(chat_read_from(api, body).variables, HasSubstr(R"("reasoning_effort":"low")"));
  }
}

TEST(AgentItems, AToolSearchRunsInTheClientAndWhatItFindsCanBeCalled) {
  any_api::ScriptedServer server;
  const auto respond = [&](const std::string& generated, const std::string& items) {
    server.script_reply(fmt::format("<tool_call>\n{}\n</tool_call>", generated));
    const auto body = fmt::format(R"({{"input": [{{"role": "user", "content": "Hi"}}{}], "tools": [
        {{"type": "tool_search", "execution": "client", "parameters": {{"type": "object"}}}}]}})",
                                  items);
    return server.await(server.post("/v1/responses", body))->last().at("output").items().at(0).dump();
  };
  const std::string search = respond(R"({"name": "tool_search", "arguments": {"query": "birds"}})", "");
  EXPECT_THAT(search,
              HasSubstr(R"("type":"tool_search_call","execution":"client","arguments":{"query":"birds"})"));
  const std::string found = fmt::format(R"(, {}, {{"type": "tool_search_output", "call_id": {}, "tools": [
      {{"type": "namespace", "name": "birds", "tools": [{{"type": "function", "name": "count"}}]}}]}})",
                                        search, JsonDocument(search).root().at("call_id").dump());
  EXPECT_THAT(respond(R"({"name": "count", "arguments": {}})", found),
              HasSubstr(R"("name":"count","namespace":"birds")"));
}

TEST(AgentItems, AReferenceResolvesToAStoredItem) {
  any_api::ScriptedServer server;
  server.script_reply("Three herons.");
  const auto first = server.await(server.post("/v1/responses", R"({"input": "Hi"})"));
  const Json generated = first->last().at("output").items().at(0);
  const auto tokens_with = [&](const std::string& item) {
    const auto body = fmt::format(R"({{"input": [{}, {{"role": "user", "content": "More"}}]}})", item);
    return server.await(server.post("/v1/responses", body))->last().at("usage").at("input_tokens").as_int();
  };
  EXPECT_EQ(tokens_with(fmt::format(R"({{"type": "item_reference", "id": {}}})", generated.at("id").dump())),
            tokens_with(generated.dump()));
}

}  // namespace
}  // namespace reprise

// The fields that constrain a reply or begin it: schemas, grammars, min_tokens and a final message to
// continue.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/apps/gateway/any_api.hpp"
#include "tests/error_of.hpp"

namespace reprise::generation_fields_test {
namespace {

using any_api::parse_reply;
using testing::HasSubstr;
using Syntax = TextGrammar::Syntax;

constexpr std::string_view question = R"({"role": "user", "content": "hi"})";

Call call_of(Api api, std::string_view members, std::string_view more_messages = {}) {
  const JsonDocument body(fmt::format(R"({{"prompt": {}, "input": "hi", "messages": [{}{}], {}}})",
                                      api == Api::completions ? R"("hi")" : "null", question, more_messages,
                                      members));
  return read_request(api, body.root()).calls.front();
}

TEST(StructuredOutputs, EachEnginesFieldsGiveAGrammar) {
  struct Case {
    const char* members;
    Syntax syntax;
    const char* definition;
  };
  for (const auto& [members, syntax, definition] : std::vector<Case>{
           {R"("structured_outputs": {"choice": ["a", "b"], "json": null})", Syntax::choice, R"(["a","b"])"},
           {R"("structured_outputs": {"regex": "a+", "disable_any_whitespace": false})", Syntax::regex, "a+"},
           {R"("structured_outputs": {"grammar": "# x\nroot ::= a"})", Syntax::gbnf, "# x\nroot ::= a"},
           {R"("structured_outputs": {"grammar": "start: A // ::="})", Syntax::lark, "start: A // ::="},
           {R"("guided_choice": ["a"], "grammar": "")", Syntax::choice, R"(["a"])"},
           {R"("guided_regex": "a", "response_format": {"type": "text"})", Syntax::regex, "a"},
           {R"("guided_grammar": "start: A")", Syntax::lark, "start: A"},
           {R"("grammar": "root ::= a")", Syntax::gbnf, "root ::= a"},
           {R"("ebnf": "root ::= a")", Syntax::gbnf, "root ::= a"},
           {R"("regex": "a")", Syntax::regex, "a"}}) {
    for (const Api api : {Api::chat, Api::completions}) {
      const TextGrammar grammar = call_of(api, members).generation.response_grammar.value_or(TextGrammar());
      EXPECT_EQ(grammar.syntax, syntax) << members;
      EXPECT_EQ(grammar.definition, definition);
    }
  }
}

TEST(StructuredOutputs, EachEnginesFieldsGiveASchema) {
  for (const char* members : {R"("structured_outputs": {"json": {"type": "object"}})",
                              R"("structured_outputs": {"json_object": true})",
                              R"("structured_outputs": {"json": "{\"type\":\"object\"}"})",
                              R"("guided_json": {"type": "object"})", R"("json_schema": {"type": "object"})"})
    EXPECT_EQ(call_of(Api::chat, members).generation.response_schema, R"({"type":"object"})") << members;
}

TEST(StructuredOutputs, WhatCannotBeHonouredIsNamed) {
  for (const auto& [members, message] : std::vector<std::pair<const char*, const char*>>{
           {R"("structured_outputs": {})", "structured_outputs must have json"},
           {R"("structured_outputs": {"structural_tag": "{}"})", "structured_outputs.structural_tag is not"},
           {R"("structured_outputs": {"json": {}, "whitespace_pattern": " "})", "whitespace_pattern is not"},
           {R"("structured_outputs": {"json": "{"})", "structured_outputs.json must be a JSON object"},
           {R"("structured_outputs": {"choice": []})", "choice must not be empty"},
           {R"("structured_outputs": {"choice": ["a", 1]})", "choice[1] must be a string"},
           {R"("structured_outputs": {"choice": ["a"], "regex": "a"})", "regex cannot be combined"},
           {R"("guided_json": {}, "response_format": {"type": "json_object"})",
            "guided_json cannot be combined"},
           {R"("min_tokens": 9, "max_tokens": 8)", "min_tokens must be from 0 to 8"},
           {R"("continue_final_message": true)", "is not the assistant's"},
           {R"("continue_final_message": true, "add_generation_prompt": true)",
            "add_generation_prompt cannot"},
           {R"("tools": [{"type": "custom", "custom": {"name": "p", "format": {"type": "grammar",
               "grammar": {"syntax": "peg", "definition": "a"}}}}])",
            "syntax must be lark or regex"}})
    EXPECT_THAT(error_of([&] { call_of(Api::chat, members); }), HasSubstr(message));
  EXPECT_THAT(error_of([] { call_of(Api::completions, R"("continue_final_message": true)"); }),
              HasSubstr("continue_final_message is not supported"));
}

TEST(StructuredOutputs, ACustomToolOnOfferHasItsGrammarUnderItsPlainName) {
  const Call call = call_of(Api::responses, R"("tools": [{"type": "custom", "name": "patch"},
      {"type": "custom", "name": "hidden",
       "format": {"type": "grammar", "syntax": "regex", "definition": "a"}},
      {"type": "namespace", "name": "git", "tools": [{"type": "custom", "name": "patch",
       "format": {"type": "grammar", "syntax": "lark", "definition": "start: HUNK"}}]}],
      "tool_choice": {"type": "allowed_tools", "mode": "auto",
                      "tools": [{"type": "namespace", "name": "git"}]})");
  ASSERT_EQ(call.generation.tool_grammars.size(), 1U);
  const auto& [tool, input] = call.generation.tool_grammars.front();
  EXPECT_EQ(tool, "git__patch");
  EXPECT_EQ(input.syntax, Syntax::lark);
  EXPECT_EQ(input.definition, "start: HUNK");
  EXPECT_THAT(std::get<Chat>(call.prompt).tools, HasSubstr("start: HUNK"));
}

TEST(MinTokens, AReplyGoesOnPastItsEnd) {
  any_api::ScriptedServer server;
  for (const auto& [min_tokens, tokens] : {std::pair(2, 3), {20, 21}}) {
    server.script_reply("ok");
    const auto reply =
        server.chat(fmt::format(R"({{"messages": [{}], "min_tokens": {}}})", question, min_tokens));
    EXPECT_EQ(reply->last().at("usage").at("completion_tokens").as_int(), tokens);
    EXPECT_EQ(reply->finish_reason(), "stop");
  }
}

TEST(Prefill, TheReplyIsOnlyTheRestAndThePromptEndsInTheMessage) {
  any_api::ScriptedServer server;
  const ChatMessage asked{.content = "hi"};
  const int64_t opening = parse_reply(Api::chat, *server.ask(Api::chat, {.messages = {asked}})).prompt_tokens;
  for (const Api api : {Api::chat, Api::messages}) {
    server.script_reply(" noon.");
    const any_api::ChatRequest request{.messages = {asked, {Role::assistant, "It is"}},
                                       .more = api == Api::chat ? R"(,"continue_final_message":true)" : ""};
    const any_api::ParsedReply reply = parse_reply(api, *server.ask(api, request));
    EXPECT_EQ(reply.text, " noon.");
    EXPECT_EQ(reply.prompt_tokens, opening + 5);
  }
}

TEST(Prefill, AnEmptyOneAsksForNothingAndANoteComesBeforeAnother) {
  const Chat empty = std::get<Chat>(
      call_of(Api::messages, R"("max_tokens": 9)", R"(, {"role": "assistant", "content": ""})").prompt);
  EXPECT_EQ(empty.messages.size(), 1U);
  EXPECT_TRUE(empty.add_generation_prompt);

  const Chat noted = std::get<Chat>(call_of(Api::messages, R"("tools": [{"type": "web_search_20250305"}])",
                                            R"(, {"role": "assistant", "content": "I"})")
                                        .prompt);
  EXPECT_TRUE(noted.continue_final_message);
  EXPECT_EQ(noted.messages.size(), 3U);
  EXPECT_EQ(noted.messages.back().content, "I");
}

}  // namespace
}  // namespace reprise::generation_fields_test

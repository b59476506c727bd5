#include <random>

#include "actors/worker/grammar/grammar_matcher.hpp"
#include "schema/limits.hpp"
#include "schema/tuning.hpp"
#include "tests/actors/replies/enforced.hpp"
#include "tests/error_of.hpp"

namespace reprise::enforced {
namespace {

using testing::HasSubstr;
using Mode = ToolChoice::Mode;

/// Samples a reply under its masks. Favoring quotes and long tokens gets further into the grammar.
Delta draw_reply(toy::ToyCall toy_call, uint32_t seed, bool favors_long_tokens = true) {
  const Tokenizer& tokenizer = *toy_call.model->tokenizer;
  static GrammarMatcherCache matchers(toy_call.model->tokenizer, tokenizer.size());
  std::mt19937 random(seed);
  GrammarMatcher matcher = matchers.make(toy_call.job(), UINT32_MAX);
  while (!toy_call.finished()) {
    Tokens allowed;
    for (Token token = 0; token < tokenizer.size(); ++token) {
      const bool is_favoured = favors_long_tokens && (token >= 256 || token == '"');
      if (is_allowed(matcher.mask(), token)) allowed.insert(allowed.end(), is_favoured ? 8 : 1, token);
    }
    const Token token = allowed.at(random() % allowed.size());
    toy_call.take(token, token == toy::end_of_message ? Finish::stop : matcher.advance(token));
  }
  return toy_call.whole;
}

const std::string tree = R"({"type": "object", "required": ["id", "tags"], "properties": {
  "id": {"type": "integer", "minimum": 3, "maximum": 40}, "any": {},
  "tags": {"type": "array", "minItems": 1, "maxItems": 3,
           "items": {"type": "string", "minLength": 2, "maxLength": 30}},
  "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}})";

void expect_tree(const Json& node) {
  node.at("id").as_int(3, 40);
  EXPECT_THAT(node.at("tags").items().size(), testing::AnyOf(1, 2, 3));
  for (const Json& tag : node.at("tags").items()) {
    const auto characters =
        std::ranges::count_if(tag.as_string(), [](char byte) { return (byte & 0xC0) != 0x80; });
    EXPECT_TRUE(characters >= 2 && characters <= 30) << tag.dump();
  }
  for (const auto& [key, value] : node.members())
    EXPECT_THAT(key, testing::AnyOf("id", "any", "tags", "next"));
  if (const auto next = node.find("next")) expect_tree(*next);
}

TEST(GrammarMatcher, RandomRepliesSatisfyTheSchemaOrAreCut) {
  std::map<Finish, int> endings;
  for (uint32_t seed = 0; seed < 120; ++seed) {
    const Delta reply = draw_reply(answering(tree, 20 + 4 * seed), seed, seed % 4 != 0);
    ++endings[reply.finish];
    if (reply.finish == Finish::stop) expect_tree(JsonDocument(reply.text).root());
  }
  EXPECT_THAT(endings, testing::ElementsAre(testing::Pair(Finish::stop, testing::Gt(30)),
                                            testing::Pair(Finish::length, testing::Gt(5))));
}

TEST(GrammarMatcher, RandomRepliesMakeTheCallsThatAreRequired) {
  for (const auto& [family, calls] : toy::families) {
    int whole_replies = 0;
    for (uint32_t seed = 0; seed < 24; ++seed) {
      const bool is_named = seed % 2 == 0;
      const Generation generation{.max_tokens = 2000, .tool_choice = {Mode::required, is_named ? "f" : ""}};
      const Delta reply = draw_reply({family, offering(tree), generation}, seed);
      // A call with no finish broke its schema, as by repeating a key, and was refused.
      if (reply.finish == Finish::length || reply.finish == Finish::none) continue;
      ++whole_replies;
      ASSERT_EQ(reply.finish, Finish::tool_calls) << family << seed << reply.text;
      EXPECT_EQ(reply.text, "");
      EXPECT_TRUE(!is_named || (reply.tool_calls.size() == 1 && reply.tool_calls[0].name == "f"));
      for (const ToolCallDelta& call : reply.tool_calls) {
        if (call.name == "f") expect_tree(JsonDocument(call.arguments).root());
        EXPECT_EQ(call.name == "g", call.arguments == "{}");
      }
    }
    EXPECT_GT(whole_replies, 12) << family;
  }
}

/// Feeds `text` through the guide a byte at a time, until the reply finishes.
Delta force_text(toy::ToyCall toy_call, std::string_view text) {
  const auto tokenizer = toy_call.model->tokenizer;
  GrammarMatcher matcher = GrammarMatcherCache(tokenizer, tokenizer->size()).make(toy_call.job(), UINT32_MAX);
  for (const unsigned char byte : text) {
    if (toy_call.finished()) break;
    EXPECT_TRUE(matcher.allows(byte)) << toy_call.whole.text << " | " << byte;
    toy_call.take(byte, matcher.advance(byte));
  }
  return toy_call.whole;
}

TEST(GrammarMatcher, ATokenLimitCutsAReplyAndNeverChangesIt) {
  const std::string document = R"({"amount": 1250000})";
  for (uint32_t max_tokens = 1; max_tokens <= document.size(); ++max_tokens) {
    const Delta reply =
        force_text(answering(R"({"properties": {"amount": {"type": "integer"}}})", max_tokens), document);
    EXPECT_EQ(reply.text, document.substr(0, max_tokens));
    EXPECT_EQ(reply.finish, max_tokens == document.size() ? Finish::stop : Finish::length);
  }
  EXPECT_EQ(force_text(answering(R"({"type": "integer"})", 3), "1250000").finish, Finish::length);

  const Delta call =
      force_text({"llama", offering("{}"), {.max_tokens = 40, .tool_choice = {Mode::required}}},
                 R"({"name": "f", "parameters": {"text": ")" + std::string(240, 'x'));
  EXPECT_EQ(call.finish, Finish::length);
  EXPECT_EQ(call.text, "");
  EXPECT_THAT(call.tool_calls, testing::ElementsAre(ToolCallDelta{0, "f", R"({"text": "xx)"}));
}

TEST(GrammarMatcher, ACallKeepsEveryDigitOfItsNumbers) {
  const std::string arguments =
      R"({"a": 2.5e-4, "b": 0.12345678901234567890123, "c": [12345678901234567890123]})";
  const Delta reply = force_text({"llama", offering("{}"), {.tool_choice = {Mode::required}}},
                                 R"({"name": "f", "parameters": )" + arguments + "}");
  EXPECT_THAT(reply.tool_calls, testing::ElementsAre(ToolCallDelta{0, "f", arguments}));
}

TEST(ReplyValidator, WhatMasksCannotEnforceIsAnErrorThatNamesTheKeyword) {
  const std::string schema = R"({"properties": {"ids": {"type": "array", "uniqueItems": true}}})";
  const auto error_in = [](toy::ToyCall call, const std::string& reply) -> std::string {
    if (!call.write(reply + "<|im_end|>").error) return "(no error)";
    EXPECT_EQ(call.error->kind(), ErrorKind::schema_violation);
    EXPECT_EQ(call.whole.finish, Finish::none);
    return call.error->what();
  };
  EXPECT_EQ(error_in(answering(schema), R"({"ids": [1, 2]})"), "(no error)");
  EXPECT_THAT(error_in(answering(schema), R"({"ids": [1, 1]})"), HasSubstr("uniqueItems"));
  EXPECT_THAT(error_in(answering("{}"), "[1"), HasSubstr("not JSON"));
  EXPECT_EQ(error_in(answering(R"({"pattern": "^\\p{Letter}$", "required": true})"), R"("é")"), "(no error)");
  EXPECT_THAT(error_in(answering("{}"), R"({"a": 1, "a": 2})"), HasSubstr("key"));
  const std::string call =
      "<tool_call>\n<function=f>\n<parameter=ids>\n[1, 1]\n</parameter>\n</function>\n</tool_call>";
  EXPECT_THAT(error_in({"qwen", offering(schema, true)}, call),
              HasSubstr(R"(call of "f" does not satisfy its schema: uniqueItems)"));
  EXPECT_EQ(error_in({"qwen", offering(schema)}, call), "(no error)");
}

TEST(GrammarMatcher, ACustomToolsInputFollowsItsGrammarInEveryFormat) {
  const Generation generation{
      .max_tokens = 2000,
      .tool_choice = {Mode::required, "f"},
      .tool_grammars = {{"f", {TextGrammar::Syntax::lark, R"(start: "\"go\"\n" /[0-9]{2}/ "\n")"}}}};
  for (const auto& [family, calls] : toy::families) {
    Chat chat = offering(R"({"properties": {"input": {"type": "string"}}})");
    chat.variables = family == "harmony" ? "{}" : R"({"opening": "</think><channel|>"})";
    for (uint32_t seed = 0; seed < 4; ++seed) {
      const Delta reply = draw_reply({family, chat, generation}, seed);
      ASSERT_EQ(reply.finish, Finish::tool_calls) << family;
      EXPECT_THAT(reply.tool_calls.at(0).arguments,
                  testing::MatchesRegex(R"(\{"input": "\\"go\\"\\n[0-9]{2}\\n"\})"))
          << family;
    }
  }
}

TEST(GrammarMatcher, AReplyOrTheRestOfAMessageFollowsItsGrammar) {
  const Generation generation{.response_grammar =
                                  TextGrammar{TextGrammar::Syntax::choice, R"(["yes", "no"])"}};
  Chat continued = question;
  continued.messages.push_back({.role = Role::assistant, .content = "I say:"});
  continued.continue_final_message = true;
  for (const char* family : {"llama", "hermes", "harmony"}) {
    EXPECT_THAT(draw_reply({family, question, generation}, 1).text, testing::AnyOf("yes", "no")) << family;
    const Delta rest = draw_reply({family, continued, generation}, 2);
    EXPECT_THAT(rest.text, testing::AnyOf("yes", "no")) << family;
    EXPECT_EQ(rest.reasoning, "");
  }
}

TEST(GrammarMatcher, TextIsFreeUntilACallStarts) {
  const std::map<std::string, std::pair<std::string, std::string>> around{
      {"hermes", {"<<tool_call>\n{\"name\": \"f\", \"arguments\": ", "}\n</tool_call>"}},
      {"llama", {R"({"name": "f", "parameters": )", "}"}},
      {"mistral", {R"(So.[TOOL_CALLS] [{"name": "f", "arguments": )", R"(, "id": "abcdefgh9"}])"}},
      {"devstral", {"[TOOL_CALLS]f[ARGS]", ""}}};
  const Chat strict = offering(tree, true);
  for (const auto& [family, ends] : around) {
    const std::string good = ends.first + R"({"id": 3, "tags": ["ab"]})" + ends.second;
    EXPECT_TRUE(matches({family, strict}, good)) << family;
    EXPECT_TRUE(matches({family, strict}, " Any {text} <tool_ [TOOL"));
    EXPECT_FALSE(matches({family, strict}, ends.first + "{}" + ends.second)) << family;
    EXPECT_FALSE(matches({family, strict, {.tool_choice = {Mode::none}}}, good)) << family;
    EXPECT_TRUE(matches({family, strict, {.tool_choice = {Mode::none}}}, R"({"a": 1})"));
  }
  const Generation either{.response_schema = R"({"const": 1})"};
  EXPECT_TRUE(matches({"devstral", strict, either}, R"([TOOL_CALLS]g[ARGS]{"x": 1})"));
  EXPECT_TRUE(matches({"hermes", strict, either}, "<think>Hm.</think>\n\n1"));
  EXPECT_FALSE(matches({"hermes", strict, either}, "Hm."));
}

TEST(GrammarMatcher, AMaskHasTheTokensThatFitAndIsTheSameOnAnotherWorker) {
  toy::ToyCall toy_call = answering(R"({"items": {"maxLength": 9000}})", 8000);
  const auto tokenizer = toy_call.model->tokenizer;
  Job job = toy_call.job();
  GrammarMatcher matcher = GrammarMatcherCache(tokenizer, tokenizer->size()).make(job, UINT32_MAX);
  Automaton automaton(job.grammar);
  Automaton::State state = automaton.start();
  // Long enough to outgrow the memory of one automaton.
  const Tokens reply = toy_call.encode("[\"é\\u00e9\",\"" + std::string(4000, 'x'));
  for (size_t index = 0; index < reply.size(); ++index) {
    if (index < 20 || index + 1 == reply.size()) {
      EXPECT_EQ(matcher.mask(),
                GrammarMatcherCache(tokenizer, tokenizer->size()).make(job, UINT32_MAX).mask());
      for (Token token = 0; token < tokenizer->size(); ++token) {
        const bool fits = !tokenizer->is_control(token) &&
                          automaton.next(state, tokenizer->bytes(token)) != Automaton::dead;
        ASSERT_EQ(is_allowed(matcher.mask(), token), fits) << index << " " << token;
      }
    }
    state = automaton.next(state, tokenizer->bytes(reply[index]));
    job.tokens.push_back(reply[index]);
    ASSERT_EQ(matcher.advance(reply[index]), Finish::none);
  }
  EXPECT_GT(automaton.memory_bytes(), limits::grammar_cache_bytes);
}

TEST(GrammarMatcher, NestingPastItsLimitCutsTheReply) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(force_text(answering("{}"), nested(100)).finish, Finish::stop);
  EXPECT_EQ(force_text(answering("{}"), nested(limits::grammar_depth + 1)).finish, Finish::length);
}

TEST(GrammarMatcher, ADamagedGrammarIsRefused) {
  Grammar grammar = *answering("{}").job().grammar;
  grammar.edges.back().target = grammar.nodes.size();
  EXPECT_THAT(error_of([&] { Automaton{std::make_shared<const Grammar>(grammar)}; }), HasSubstr("damaged"));
}

}  // namespace
}  // namespace reprise::enforced

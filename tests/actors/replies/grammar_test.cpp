#include <random>

#include "actors/worker/grammar/guide.hpp"
#include "schema/limits.hpp"
#include "tests/actors/replies/families.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using testing::HasSubstr;
using Mode = ToolChoice::Mode;

const Chat question{.messages = {{.content = "Hi."}}};

Chat offering(const std::string& parameters, bool is_strict = false) {
  return {.messages = question.messages,
          .tools = fmt::format(R"([{{"function": {{"name": "f", "strict": {}, "parameters": {}}}}},
                                   {{"function": {{"name": "g", "parameters": {{"properties": {{}}}}}}}}])",
                               is_strict, parameters)};
}

bool matches(toy::Replier replier, std::string_view text) {
  Automaton automaton(replier.choice().job(limits::block_tokens).grammar);
  return automaton.distance(automaton.next(automaton.start(), text)) == 0;
}

toy::Replier answering(const std::string& schema, uint32_t max_tokens = 1000) {
  return {"llama", question, {.max_tokens = max_tokens, .response_schema = schema}};
}

bool is_allowed(const TokenMask& mask, Token token) {
  return (mask[token / 64] >> token % 64 & 1) != 0;
}

/// Draws a reply under its masks. If `restless`, it favours quotes and long tokens, and so gets further.
Delta draw_reply(toy::Replier replier, uint32_t seed, bool restless = true) {
  const Tokenizer& tokenizer = *replier.model->tokenizer;
  static Guides guides(replier.model->tokenizer, tokenizer.size());
  std::mt19937 random(seed);
  Guide guide = guides.make(replier.choice().job(limits::block_tokens), UINT32_MAX);
  while (!replier.choice().finished()) {
    Tokens allowed;
    for (Token token = 0; token < tokenizer.size(); ++token) {
      const bool is_favoured = restless && (token >= 256 || token == '"');
      if (is_allowed(guide.mask(), token)) allowed.insert(allowed.end(), is_favoured ? 8 : 1, token);
    }
    const Token token = allowed.at(random() % allowed.size());
    replier.take(token, token == toy::end_of_message ? Finish::stop : guide.advance(token));
  }
  return replier.whole;
}

struct Example {
  std::string schema;
  std::vector<std::string> valid;
  std::vector<std::string> invalid;
};

TEST(Grammar, MatchesWhatTheSchemaAllows) {
  const std::vector<Example> examples{
      {"{}",
       {"null", "-0.5e+10", "[1,[true], {\n  \"a\": {}\n}]"},
       {"", "01", "1.", "[1,]", "[  1]", " 1", "1 "}},
      {R"({"type": "string"})",
       {R"("é🙂\"\u00e9\ud83d\ude42")"},
       {R"("\ud83d")", "\"\n\"", "\"\xC0\x80\"", R"("\x")"}},
      {R"({"minLength": 2, "maxLength": 3})", {R"("é\n")", R"("abc")"}, {R"("é")", R"("abcd")"}},
      {R"({"type": ["integer", "null"]})", {"null", "-12", "0"}, {"1.5", "-0", "true"}},
      {R"({"type": "number", "exclusiveMinimum": 0, "maximum": 0.3})",
       {"0.3", "0.001"},
       {"0", "0.0", "0.31", "1"}},
      {R"({"minimum": -2.5, "exclusiveMaximum": 1e300})", {"-2.5", "-0.1", "12345.678"}, {"-2.51", "-3"}},
      {R"({"enum": ["a", 1, [1, 2], "long"], "maxLength": 2})",
       {R"("a")", "1", "[1, 2]"},
       {R"("long")", "2"}},
      {R"({"allOf": [{"enum": [1, 2, null]}, {"const": null}]})", {"null"}, {"1"}},
      {R"({"items": {"type": "null"}, "minItems": 1, "maxItems": 2})",
       {"[null]", "[null,null]"},
       {"[]", "[null,null,null]", "[1]"}},
      {R"({"prefixItems": [{"const": 1}, {"const": 2}], "items": false})",
       {"[1]", "[1,2]"},
       {"[2]", "[1,2,2]"}},
      {R"({"properties": {"a": {}, "b\"": true, "c": false}, "required": ["b\""], "title": "T", "x-y": 1})",
       {R"({"b\"":1})", R"({"a": 1, "b\"": 2})"},
       {"{}", R"({"a":1})", R"({"b\"":1,"c":1})", R"({"b\"":1,"d":1})"}},
      {R"({"additionalProperties": {"type": "boolean"}})", {"{}", R"({"a":true,"b":false})"}, {R"({"a":1})"}},
      {R"({"properties": {"a": {"const": 1}, "b": {"const": 2}},
           "oneOf": [{"required": ["a"]}, {"required": ["b"]}]})",
       {R"({"a":1})", R"({"b":2})"},
       {"{}", R"({"a":2})"}},
      {R"({"$ref": "#/$defs/a~1b%20",
           "$defs": {"a/b ": {"anyOf": [{"type": "null"}, {"items": {"$ref": "#"}}]}}})",
       {"null", "[[[null],[]]]"},
       {"[[1]]"}},
      {R"({"pattern": "^[A-C]{2}-(\\d+|é\\.)?$|^x"})",
       {R"("AB-")", R"("CC-12")", R"("AA-é.")", R"("xyz")"},
       {R"("A-1")", R"("AA-éa")", R"("yx")"}},
      {R"({"pattern": "[^a]\""})", {R"("ab\"c")"}, {R"("a\"")"}},
      {R"({"format": "date-time"})",
       {R"("2024-02-29T23:59:00Z")"},
       {R"("2023-02-29T00:00:00Z")", R"("2024-04-31T00:00:00Z")"}}};
  for (const auto& [schema, valid, invalid] : examples) {
    for (const std::string& text : valid) EXPECT_TRUE(matches(answering(schema), text)) << schema << text;
    for (const std::string& text : invalid) EXPECT_FALSE(matches(answering(schema), text)) << schema << text;
  }
}

TEST(Grammar, BoundsOnIntegersAreExact) {
  for (const auto& [least, most] : {std::pair(-120, 7), {0, 0}, {9, 101}, {-35, -19}, {100, 199}}) {
    const auto schema =
        fmt::format(R"({{"type": "integer", "minimum": {}, "exclusiveMaximum": {}}})", least, most + 1);
    Automaton automaton(answering(schema).choice().job(limits::block_tokens).grammar);
    for (int number = -250; number < 250; ++number) {
      EXPECT_EQ(automaton.distance(automaton.next(automaton.start(), std::to_string(number))) == 0,
                number >= least && number <= most)
          << schema << number;
    }
  }
}

TEST(Grammar, WhatCannotBeEnforcedIsNamed) {
  std::string doubling = R"({"allOf": [{"type": "null"})";
  for (int count = 0; count < 30; ++count) doubling += R"(, {"anyOf": [{"minimum": 1}, {"maximum": 2}]})";
  std::string endless = R"({"enum": [0)";
  for (size_t count = 0; count < limits::schema_steps; ++count) endless += ",0";
  const std::vector<std::pair<std::string, std::string>> faults{
      {R"({"properties": {"n": {"multipleOf": 2}}})",
       "properties.n.multipleOf is a keyword that cannot be enforced"},
      {R"x({"items": {"pattern": "a(?=b)"}})x", "items.pattern cannot be enforced: it is not supported at"},
      {R"({"pattern": "a", "maxLength": 3})", "pattern cannot be enforced beside"},
      {R"({"pattern": "(a{999}){999}"})", "too large"},
      {R"({"$ref": "other.json"})", "$ref must point into its own schema"},
      {R"({"$ref": "#/$defs/gone"})", "$ref points to nothing"},
      {R"({"$ref": "#"})", "lead back to itself"},
      {R"({"type": "text"})", "type names no type"},
      {R"({"minLength": 100000})", "minLength must be from 0 to"},
      {R"({"properties": {"a": {"$ref": "#"}}, "required": ["a"]})", "no JSON value"},
      {R"({"minimum": 2, "maximum": 1})", "no JSON value"},
      {doubling + "]}", "too large"},
      {endless + "]}", "too complex"},
      {"{", "not valid JSON"}};
  for (const auto& [schema, complaint] : faults)
    EXPECT_THAT(error_of([&] { answering(schema); }), HasSubstr(complaint));
}

TEST(Grammar, ToolsAreRefusedOnlyWhereTheyAreEnforced) {
  const auto error_for = [](const std::string& family, const Chat& chat, const ToolChoice& choice) {
    return error_of([&] { toy::Replier(family, chat, {.tool_choice = choice}); });
  };
  const std::string odd = R"({"not": {}})";
  EXPECT_EQ(toy::Replier("hermes", offering(odd)).choice().job(limits::block_tokens).grammar, nullptr);
  EXPECT_EQ(error_for("hermes", offering(odd, true), {Mode::required, "g"}), "(no error)");
  EXPECT_THAT(error_for("hermes", offering(odd, true), {}), HasSubstr("tools[0].function.parameters.not is"));
  EXPECT_THAT(error_for("hermes", offering(odd), {Mode::required}), HasSubstr("parameters.not is"));
  EXPECT_THAT(error_for("hermes", offering("{}"), {Mode::required, "h"}), HasSubstr("not among the tools"));
  EXPECT_THAT(error_for("hermes", question, {Mode::required}), HasSubstr("no tools are offered"));
  EXPECT_THAT(error_for("unknown", offering("{}"), {Mode::required}),
              HasSubstr("format that is not supported"));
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

TEST(Guide, RandomRepliesSatisfyTheSchemaWithinTheirLimit) {
  // The shortest document has 22 bytes, so the first limits are met only by counting tokens.
  for (uint32_t max_tokens = 20; max_tokens < 140; ++max_tokens) {
    const Delta reply = draw_reply(answering(tree, max_tokens), max_tokens, max_tokens % 4 != 0);
    ASSERT_EQ(reply.finish, Finish::stop) << max_tokens << reply.text;
    expect_tree(JsonDocument(reply.text).root());
  }
  EXPECT_EQ(draw_reply(answering(tree, 5), 1).finish, Finish::length);
}

TEST(Guide, RandomRepliesMakeTheCallsThatAreRequired) {
  for (const std::string family : {"hermes", "folded", "llama", "mistral", "devstral"}) {
    for (uint32_t seed = 0; seed < 24; ++seed) {
      const bool is_named = seed % 2 == 0;
      const Generation generation{.max_tokens = 70 + 4 * seed,
                                  .tool_choice = {Mode::required, is_named ? "f" : ""}};
      const Delta reply = draw_reply({family, offering(tree), generation}, seed);
      ASSERT_EQ(reply.finish, Finish::tool_calls) << family << seed << reply.text;
      EXPECT_EQ(reply.text, "");
      EXPECT_TRUE(!is_named || (reply.tool_calls.size() == 1 && reply.tool_calls[0].name == "f"));
      for (const ToolCallDelta& call : reply.tool_calls) {
        if (call.name == "f") expect_tree(JsonDocument(call.arguments).root());
        EXPECT_EQ(call.name == "g", call.arguments == "{}");
      }
    }
  }
}

TEST(Guide, TextIsFreeUntilACallStarts) {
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

TEST(Guide, AMaskHasTheTokensThatFitAndIsTheSameOnAnotherWorker) {
  toy::Replier replier = answering(R"({"items": {"maxLength": 9000}})", 8000);
  const auto tokenizer = replier.model->tokenizer;
  Job job = replier.choice().job(limits::block_tokens);
  Guide guide = Guides(tokenizer, tokenizer->size()).make(job, UINT32_MAX);
  Automaton automaton(job.grammar);
  Automaton::State state = automaton.start();
  // Long enough to outgrow the memory of one automaton.
  const Tokens reply = replier.encode("[\"é\\u00e9\",\"" + std::string(4000, 'x'));
  for (size_t index = 0; index < reply.size(); ++index) {
    if (index < 20 || index + 1 == reply.size()) {
      EXPECT_EQ(guide.mask(), Guides(tokenizer, tokenizer->size()).make(job, UINT32_MAX).mask());
      for (Token token = 0; token < tokenizer->size(); ++token) {
        const bool fits = !tokenizer->is_control(token) &&
                          automaton.next(state, tokenizer->bytes(token)) != Automaton::dead;
        ASSERT_EQ(is_allowed(guide.mask(), token), fits) << index << " " << token;
      }
    }
    state = automaton.next(state, tokenizer->bytes(reply[index]));
    job.tokens.push_back(reply[index]);
    ASSERT_EQ(guide.advance(reply[index]), Finish::none);
  }
  EXPECT_GT(automaton.memory_bytes(), limits::grammar_cache_bytes);
}

TEST(Guide, NestingIsBounded) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(matches(answering("{}"), nested(limits::grammar_depth)));
  EXPECT_FALSE(matches(answering("{}"), nested(limits::grammar_depth + 1)));
}

TEST(Guide, ADamagedGrammarIsRefused) {
  Grammar grammar = *answering("{}").choice().job(limits::block_tokens).grammar;
  grammar.edges.back().target = grammar.nodes.size();
  EXPECT_THAT(error_of([&] { Automaton{std::make_shared<const Grammar>(grammar)}; }), HasSubstr("damaged"));
}

}  // namespace
}  // namespace reprise

#include <fmt/ranges.h>

#include <random>

#include "schema/limits.hpp"
#include "schema/tuning.hpp"
#include "tests/actors/replies/enforced.hpp"
#include "tests/error_of.hpp"

namespace reprise::enforced {
namespace {

using testing::HasSubstr;
using Mode = ToolChoice::Mode;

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
      {R"({"type": ["integer", "null"]})", {"null", "-12", "0", "-0"}, {"1.5", "01", "true"}},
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
      {R"({"type": "integer", "multipleOf": 7})",
       {"0", "-14", "7000000000000000000000007"},
       {"1", "-15", "07"}},
      {R"({"multipleOf": 5, "exclusiveMinimum": 0})", {"5", "1005"}, {"0", "-5", "5.5"}},
      {R"({"multipleOf": 1000, "minimum": -1500, "maximum": 2000})", {"-1000", "2000"}, {"3000", "500"}},
      {R"({"$schema": "http://json-schema.org/draft-04/schema#", "items": {"type": "integer", "minimum": -1, "exclusiveMinimum": true}})",
       {"[0,2,120]"},
       {"[-1]", "[0.0]", "[2.0]", "[1e2]"}},
      {R"({"propertyNames": {"enum": ["a", "b"]}, "additionalProperties": {"const": 1}, "minProperties": 1})",
       {R"({"b":1,"a":1})"},
       {"{}", R"({"c":1})", R"({"a":2})", R"({"a":1,"a":1})"}},
      {R"({"properties": {"a": {}}, "dependentRequired": {"a": ["b"]}})", {R"({"a":1,"b":1})"}, {"1"}},
      {R"({"properties": {}, "minProperties": 1})", {R"({"a":1})"}, {"{}"}},
      {R"({"maxLength": 1e20})", {R"("a")"}, {"1"}},
      {R"({"propertyNames": {"maxLength": 2}})", {R"({"ab":1})"}, {R"({"abc":1})"}},
      {R"({"patternProperties": {"^x-": {"const": 1}}, "required": ["x-a"], "additionalProperties": false})",
       {R"({"x-a":1,"x-b":1})"},
       {R"({"x-a":1,"x-b":2})", R"({"x-a":1,"y":1})"}},
      {R"({"properties": {"a": {}}, "if": {"required": ["a"]}, "then": {"required": ["b"]}})",
       {R"({"a":1,"b":1})"},
       {"1"}},
      {R"({"$id": "https://example.com/top.json", "prefixItems": [{"$ref": "#one"}, {"$ref": "two.json"}, {"$ref": "top.json#/$defs/a"}],
           "$defs": {"a": {"$anchor": "one", "const": 1}, "b": {"$id": "https://example.com/two.json", "const": 2}}})",
       {"[1,2,1]"},
       {"[2]", "[1,1]", "[1,2,2]"}},
      {R"({"format": "date-time"})",
       {R"("2024-02-29T23:59:00Z")"},
       {R"("2023-02-29T00:00:00Z")", R"("2024-04-31T00:00:00Z")"}}};
  for (const auto& [schema, valid, invalid] : examples) {
    for (const std::string& text : valid) EXPECT_TRUE(matches(answering(schema), text)) << schema << text;
    for (const std::string& text : invalid) EXPECT_FALSE(matches(answering(schema), text)) << schema << text;
  }
}

TEST(Grammar, BoundsOnIntegersAreExact) {
  for (const auto& [min, max] : {std::pair(-120, 7), {0, 0}, {9, 101}, {-35, -19}, {100, 199}}) {
    const auto schema =
        fmt::format(R"({{"type": "integer", "minimum": {}, "exclusiveMaximum": {}}})", min, max + 1);
    Automaton automaton(answering(schema).job().grammar);
    for (int number = -250; number < 250; ++number) {
      EXPECT_EQ(automaton.distance(automaton.next(automaton.start(), std::to_string(number))) == 0,
                number >= min && number <= max)
          << schema << number;
    }
  }
}

Automaton automaton_of(const std::string& schema) {
  return Automaton(answering(schema).job().grammar);
}

bool is_whole(Automaton& automaton, std::string_view text) {
  return automaton.distance(automaton.next(automaton.start(), text)) == 0;
}

TEST(Grammar, ANumberThatTheSchemaAllowsCanBeWrittenAsItIs) {
  const std::vector<Example> examples{
      {R"({"type": "number", "minimum": 0})",
       {"2.5e-4", "1E+308", "0.1234567890123456789012345", "12345.6e-7", "1e-05", "0e0", "1.7e308", "1e-400"},
       {"-2.5e-4", "1e", "2e308", "12345e305"}},
      {R"({"type": "number", "minimum": 0, "maximum": 1})",
       {"2.5e-4", "25e-5", "0.25e-3", "1e0", "10e-1", "1.000", "0.00000000000000000001"},
       {"2.5", "1.0000000000000000000001", "1e1", "11e-1"}},
      {R"({"type": "integer"})",
       {"1234567890123456789", "-123456789012345678901234567890", "1e6", "1.5e6", "2.0", "1.25e2"},
       {"1e-1", "1.5", "1.25e1", "0.5", "1e309", "-7e4000"}},
      {R"({"type": "integer", "minimum": 10, "maximum": 150})",
       {"1.5e2", "1.2e1", "99.00"},
       {"1.51e2", "1.25e1", "9.0", "99.5"}},
      {R"({"enum": [1, 10, "é/😀"]})",
       {"1e1", "1.0", R"("\u00e9\/\ud83d\ude00")", R"("é/😀")"},
       {"1e2", "1.1"}},
      {R"({"format": "date-time"})", {R"("2024-02-29T10:00:00.123456789+01:00")"}, {}},
      {R"({"type": "integer", "maximum": 9223372036854775807, "exclusiveMinimum": -9223372036854775807})",
       {"9223372036854775807", "-9223372036854775806"},
       {"9223372036854775808", "-9223372036854775807", "1e19"}},
      {R"({"type": "integer", "maximum": 18446744073709551615})",
       {"18446744073709551615"},
       {"18446744073709551616"}},
      {R"({"type": "object"})", {R"({"id":1234567890123456789,"x":6.02e-123})"}, {}}};
  for (const auto& [schema, valid, invalid] : examples) {
    Automaton automaton = automaton_of(schema);
    for (const std::string& text : valid) EXPECT_TRUE(is_whole(automaton, text)) << schema << text;
    for (const std::string& text : invalid) EXPECT_FALSE(is_whole(automaton, text)) << schema << text;
  }
}

TEST(Grammar, AnIntegerMatchesInAnySpellingJustIfItIsWholeAndInRange) {
  std::mt19937 random(1);
  for (int range = 0; range < 100; ++range) {
    const int64_t min = static_cast<int64_t>(random() % 400) - 200;
    const int64_t max = min + static_cast<int64_t>(random() % 3000);
    Automaton automaton =
        automaton_of(fmt::format(R"({{"type": "integer", "minimum": {}, "maximum": {}}})", min, max));
    for (int draw = 0; draw < 200; ++draw) {
      const int64_t hundredths = (100 + static_cast<int64_t>(random() % 180) * 5) * (draw % 3 == 0 ? -1 : 1);
      const int power = static_cast<int>(random() % 4);
      const int64_t scaled = hundredths * std::array{1, 10, 100, 1000}.at(power);
      const std::string text = fmt::format("{:.2f}e{}", static_cast<double>(hundredths) / 100, power);
      EXPECT_EQ(is_whole(automaton, text), scaled % 100 == 0 && scaled >= 100 * min && scaled <= 100 * max)
          << text << " from " << min << " to " << max;
    }
  }
}

TEST(Grammar, ANumberMatchesJustIfItIsInRange) {
  std::mt19937 random(1);
  const auto draw = [&] {
    const std::string whole = std::to_string(random() % 3 == 0 ? 0 : random() % 120);
    const std::string fraction =
        random() % 2 == 0 ? "" : fmt::format(".{}{}", random() % 9 + 1, random() % 3 * 5 % 10);
    const std::string power = random() % 2 == 0 ? "" : fmt::format("e{}", static_cast<int>(random() % 9) - 4);
    return (random() % 3 == 0 && (whole != "0" || !fraction.empty()) ? "-" : "") + whole + fraction + power;
  };
  for (int range = 0; range < 200; ++range) {
    std::array bounds{draw(), draw()};
    std::ranges::sort(bounds, {}, [](const std::string& text) { return std::stod(text); });
    const auto schema =
        fmt::format(R"({{"type": "number", "minimum": {}, "maximum": {}}})", bounds[0], bounds[1]);
    Automaton automaton = automaton_of(schema);
    for (size_t trial = 0; trial < 200; ++trial) {
      const std::string text = trial < bounds.size() ? bounds.at(trial) : draw();
      ASSERT_EQ(is_whole(automaton, text),
                std::stod(text) >= std::stod(bounds[0]) && std::stod(text) <= std::stod(bounds[1]))
          << schema << text;
    }
  }
}

TEST(Grammar, LargeMaximaAreCountedExactly) {
  for (const size_t max : {1023, 1024, 1025, 20'000}) {
    Automaton strings = automaton_of(fmt::format(R"({{"minLength": 2, "maxLength": {}}})", max));
    Automaton arrays = automaton_of(fmt::format(R"({{"items": {{"const": 1}}, "maxItems": {}}})", max));
    for (const size_t length : {size_t{2}, max - 1, max, max + 1}) {
      EXPECT_EQ(is_whole(strings, '"' + std::string(length, 'x') + '"'), length <= max)
          << max << " " << length;
      EXPECT_EQ(is_whole(arrays, fmt::format("[{}]", fmt::join(std::vector(length, 1), ","))), length <= max);
    }
  }
}

TEST(Grammar, NoPropertyThatTheSchemaNamesOrInvitesIsLost) {
  Automaton optional = automaton_of(R"({"properties": {"a": {}, "b": {}, "c": {}}, "required": ["b"]})");
  for (const char* text : {R"({"b":1,"a":1})", R"({"c":1,"a":1,"b":1})"})
    EXPECT_TRUE(is_whole(optional, text)) << text;
  for (const char* text : {R"({"a":1,"b":1,"a":1})", R"({"c":1,"a":1})"})
    EXPECT_FALSE(is_whole(optional, text)) << text;

  Automaton open = automaton_of(
      R"({"properties": {"ab": {"const": 1}}, "required": ["ab"], "additionalProperties": {"const": 2}})");
  EXPECT_TRUE(is_whole(open, R"({"a":2,"ab":1,"abc":2,"é":2})"));
  EXPECT_FALSE(is_whole(open, R"({"ab":1,"ab":2})"));
  EXPECT_FALSE(is_whole(open, R"({"ab":1,"\u0061b":2})"));

  std::vector<std::string> many;
  while (many.size() < limits::optional_properties)
    many.push_back(fmt::format(R"("p{}": {{}})", many.size()));
  Automaton wide = automaton_of(fmt::format(R"({{"properties": {{{}}}}})", fmt::join(many, ",")));
  EXPECT_TRUE(is_whole(wide, R"({"p399":1})"));
  EXPECT_FALSE(wide.is_past_limits(wide.next(wide.start(), "{")));
  EXPECT_THAT(error_of([&] {
                answering(fmt::format(R"({{"properties": {{{}, "q": {{}}}}}})", fmt::join(many, ",")));
              }),
              HasSubstr("optional properties in a row"));
}

TEST(Grammar, SchemasHoldInEveryNotation) {
  const Chat chat = offering(
      R"({"properties": {"mode": {"enum": ["a\"", true, {"k": ["v"]}]}, "n": {"type": "integer", "maximum": 5}},
                                 "required": ["n"], "additionalProperties": {"type": "boolean"}})",
      true);
  const auto qwen = [&](const std::string& key, const std::string& value) {
    return matches({"qwen", chat},
                   fmt::format("<tool_call>\n<function=f>\n<parameter=n>\n5\n</"
                               "parameter>\n<parameter={}>\n{}\n</parameter>\n</function>\n</tool_call>",
                               key, value));
  };
  for (const char* value : {"a\"", "True", "true", R"({"k": ["v"]})"})
    EXPECT_TRUE(qwen("mode", value)) << value;
  for (const char* value : {"a", "false", R"("a\"")"}) EXPECT_FALSE(qwen("mode", value)) << value;
  EXPECT_TRUE(qwen("mod", "False"));
  EXPECT_FALSE(qwen("modes", "1"));
  EXPECT_FALSE(qwen("n", "5"));

  const auto gemma = [&](const std::string& arguments) {
    return matches({"gemma", chat}, "<|tool_call>call:f{" + arguments + "}<tool_call|>");
  };
  EXPECT_TRUE(gemma(R"(mode:{k:[<|"|>v<|"|>]},n:-3,z:true)"));
  EXPECT_FALSE(gemma("n:6"));
  EXPECT_FALSE(gemma("mode:true"));
}

TEST(Grammar, EveryStartOfACallThatTheParserTakesIsEnforced) {
  const Chat chat = offering(R"({"properties": {"n": {"const": 1}}, "required": ["n"]})", true);
  const auto call = [](int number) {
    return fmt::format("<function=f>\n<parameter=n>\n{}\n</parameter>\n</function>\n</tool_call>", number);
  };
  for (const std::string before : {"", "<tool_call>\n", "<think>Hm.<tool_call>\n"}) {
    EXPECT_TRUE(matches({"qwen", chat}, before + call(1))) << before;
    EXPECT_FALSE(matches({"qwen", chat}, before + call(2))) << before;
    EXPECT_FALSE(matches({"qwen", chat, {.tool_choice = {Mode::none}}}, before + call(1))) << before;
  }
}

TEST(Grammar, ChannelsAllowOnlyTheMessagesThatTheRequestDoes) {
  const std::string thought = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant";
  const std::string call = thought + "<|channel|>commentary to=functions.g <|constrain|>json<|message|>{}";
  const std::string answer = thought + "<|channel|>final<|message|>";
  const auto allows = [](const Generation& generation, const std::string& reply) {
    return matches({"harmony", offering("{}", true), generation}, reply);
  };
  EXPECT_TRUE(allows({}, call));
  EXPECT_TRUE(allows({}, answer + "No."));
  EXPECT_FALSE(allows({.tool_choice = {Mode::none}}, call));
  EXPECT_FALSE(allows({.tool_choice = {Mode::required}}, answer + "No."));
  EXPECT_TRUE(allows({.response_schema = R"({"const": 1})"}, answer + "1"));
  EXPECT_FALSE(allows({.response_schema = R"({"const": 1})"}, answer + "2"));
}

TEST(Grammar, AnyNumberOfCallsMayBeRequired) {
  const std::string call = "<tool_call>\n{\"name\": \"g\", \"arguments\": {}}\n</tool_call>";
  EXPECT_TRUE(matches({"hermes", offering("{}"), {.tool_choice = {Mode::required}}},
                      fmt::to_string(fmt::join(std::vector(40, call), "\n"))));
}

TEST(Grammar, WhatCannotBeEnforcedIsNamed) {
  std::string doubling = R"({"allOf": [{"type": "null"})";
  for (int count = 0; count < 30; ++count) doubling += R"(, {"anyOf": [{"minimum": 1}, {"maximum": 2}]})";
  std::string endless = R"({"enum": [0)";
  for (size_t count = 0; count < limits::schema_steps; ++count) endless += ",0";
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"properties": {"n": {"multipleOf": 0}}})", "properties.n.multipleOf must be greater than 0"},
      {R"({"pattern": "(("})", R"(the pattern "((" cannot be read)"},
      {R"({"not": {"$ref": "other.json"}})", "not.$ref must point into its own schema"},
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
  for (const auto& [schema, expected_error] : cases)
    EXPECT_THAT(error_of([&] { answering(schema); }), HasSubstr(expected_error));
}

// Unescaping it in place would take minutes.
TEST(Grammar, AReferenceOfMillionsOfEscapesIsFollowed) {
  const std::string name(3'000'000, '/');
  std::string escaped;
  while (escaped.size() < 2 * name.size()) escaped += "~1";
  const auto schema = fmt::format(R"({{"$ref": "#/{}~01", "{}~1": {{"const": 7}}}})", escaped, name);
  EXPECT_TRUE(matches(answering(schema), "7"));
}

TEST(Grammar, LongNamesCountAsWorkEachTimeThatTheyAreRead) {
  const std::string name(limits::schema_steps, 'n');
  const auto error_for = [&](std::string_view target, std::string_view below) {
    // Each spells "aaaaa" in another way, and so reads it again.
    std::vector<std::string> references;
    for (unsigned spelling = 0; spelling < 32; ++spelling) {
      std::string step;
      for (unsigned letter = 0; letter < 5; ++letter) step += (spelling >> letter & 1) != 0 ? "%61" : "a";
      references.push_back(fmt::format(R"({{"$ref": "#/{}{}"}})", step, below));
    }
    return error_of([&] {
      answering(fmt::format(R"({{"type": "null", "anyOf": [{}], "aaaaa": {}}})", fmt::join(references, ","),
                            target));
    });
  };
  EXPECT_THAT(error_for(R"({"properties": {")" + name + R"(": {}}})", ""), HasSubstr("too complex"));
  EXPECT_THAT(error_for(R"({"b": {}, ")" + name + R"(": {}})", "/b"), HasSubstr("too complex"));
}

TEST(Grammar, ToolsAreRefusedOnlyWhereTheyAreEnforced) {
  const auto error_for = [](const std::string& family, const Chat& chat, const ToolChoice& choice) {
    return error_of([&] { toy::ToyCall(family, chat, {.tool_choice = choice}); });
  };
  const std::string odd = R"({"type": "text"})";
  EXPECT_EQ(toy::ToyCall("hermes", offering(odd)).job().grammar, nullptr);
  EXPECT_EQ(error_for("hermes", offering(odd, true), {Mode::required, "g"}), "(no error)");
  EXPECT_THAT(error_for("hermes", offering(odd, true), {}),
              HasSubstr("tools[0].function.parameters.type names"));
  EXPECT_THAT(error_for("hermes", offering(odd), {Mode::required}), HasSubstr("parameters.type names"));
  EXPECT_THAT(error_for("hermes", offering("{}"), {Mode::required, "h"}), HasSubstr("not among the tools"));
  EXPECT_THAT(error_for("hermes", question, {Mode::required}), HasSubstr("no tools are offered"));
}

}  // namespace
}  // namespace reprise::enforced

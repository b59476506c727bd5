#include <fmt/format.h>
#include <gmock/gmock.h>

#include "actors/text/grammar/schema_validator.hpp"
#include "schema/error.hpp"
#include "schema/limits.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise::grammar {
namespace {

using testing::HasSubstr;
using Texts = std::initializer_list<std::string_view>;

/// `valid`, the violation, or why there is no telling.
std::string verdict(std::string_view schema, std::string_view document) {
  try {
    return find_violation(schema, document).value_or("valid");
  } catch (const Error& error) {
    return error.what();
  }
}

void expect_verdicts(std::string_view schema, Texts valid, Texts invalid) {
  for (const auto document : valid) EXPECT_EQ(verdict(schema, document), "valid") << schema << document;
  for (const auto document : invalid)
    EXPECT_THAT(verdict(schema, document), HasSubstr(" fails at ")) << schema << document;
}

void expect_strings(std::string_view keyword, std::string_view value, Texts valid, Texts invalid) {
  const std::string schema = fmt::format(R"({{"{}": {}}})", keyword, json_string(value));
  for (const auto text : valid) expect_verdicts(schema, {json_string(text)}, {});
  for (const auto text : invalid) expect_verdicts(schema, {}, {json_string(text)});
}

/// `count` texts of `pattern`, with commas between. Its arguments are an index and the next.
std::string numbered(std::string_view pattern, size_t count) {
  std::string list;
  for (size_t index = 0; index < count; ++index)
    list += (index == 0 ? "" : ",") + fmt::format(fmt::runtime(pattern), index, index + 1);
  return list;
}

TEST(Validator, NamesTheKeywordAndThePlace) {
  constexpr std::string_view schema = R"({"additionalProperties": false, "required": ["ids"], "properties": {
    "ids": {"anyOf": [{"type": "array", "uniqueItems": true}, {"type": "null"}]},
    "a/b": {"items": {"$ref": "#/$defs/even"}},
    "map": {"propertyNames": {"enum": ["k"]}}}, "$defs": {"even": {"multipleOf": 2}}})";
  EXPECT_EQ(verdict(schema, R"({"ids": [1, 2]})"), "valid");
  EXPECT_EQ(verdict(schema, R"({"ids": [1, 1]})"), R"(uniqueItems fails at "/ids")");
  EXPECT_EQ(verdict(schema, R"({"ids": 1})"), R"(anyOf fails at "/ids")");
  EXPECT_EQ(verdict(schema, R"({"ids": null, "a/b": [2, 3]})"), R"(multipleOf fails at "/a~1b/1")");
  EXPECT_EQ(verdict(schema, R"({"ids": null, "map": {"j": 1}})"), R"(propertyNames fails at "/map/j")");
  EXPECT_EQ(verdict(schema, R"({"ids": null, "x\n": 1})"), R"(additionalProperties fails at "/x\n")");
  EXPECT_EQ(verdict(schema, "{}"), "required fails at the top level");
  EXPECT_EQ(verdict("false", "1"), "the schema is false");
}

TEST(Validator, ARepeatedKeyIsAViolationAnywhere) {
  EXPECT_EQ(verdict("true", R"([{"b": {"a": 1, "c": 2, "\u0061": 1}}])"), R"(a key is repeated at "/0/b/a")");
}

TEST(Validator, NumbersAreExactInAnySpelling) {
  expect_verdicts(R"({"type": "integer"})",
                  {"2.0", "1.5e6", "-0.0", "100e-2", "1e400", "123456789012345678901234"},
                  {"1.5", "1e-400", "1.00000000000000000001"});
  expect_verdicts(R"({"multipleOf": 0.01})", {"0.07", "19.99", "0", "-1e300", R"("a")"}, {"0.075", "1e-3"});
  expect_verdicts(R"({"multipleOf": 5})", {"10.0", "1e30", "100000000000000000000005"},
                  {"5.5", "100000000000000000000001"});
  expect_verdicts(R"({"exclusiveMaximum": 9223372036854775808, "minimum": -1.5})",
                  {"9223372036854775807", "-15e-1", "0"}, {"9223372036854775808", "-1.50000000000000000001"});
  expect_verdicts(R"({"minimum": 1, "exclusiveMinimum": true, "maximum": 2, "exclusiveMaximum": false})",
                  {"1.1", "2"}, {"1", "2.1"});
  expect_verdicts(R"({"properties": {"a": {"const": 2}, "b": {"const": 1}}})",
                  {R"({"1\"3": "\\", "b": 1, "a": 2})"}, {R"({"b": 2, "a": 1})"});
}

TEST(Validator, ValuesAreEqualWhateverTheirOrderAndSpelling) {
  expect_verdicts(R"({"enum": [{"a": 1, "b": [null]}, 9007199254740993, false]})",
                  {R"({"b": [null], "a": 1.0})", "9007199254740993"},
                  {"9007199254740992", "0", R"({"a": 1})"});
  expect_verdicts(R"({"const": null})", {"null"}, {"0"});
  expect_verdicts(R"({"uniqueItems": true})", {R"([1, "1", true, [1], {"a": 1}, {"b": 1}])", "[]"},
                  {"[1, 2, 1.0]", R"([{"a": 1, "b": 2}, {"b": 2, "a": 1}])"});
}

TEST(Validator, LengthsCountCodePoints) {
  expect_verdicts(R"({"minLength": 2, "maxLength": 2.0})", {R"("é😀")", R"("\u0000\ud83d\ude00")", "1"},
                  {R"("😀")", R"("ab\u0000")"});
}

TEST(Validator, NullKeywordsAndAnnotationsAreIgnored) {
  expect_verdicts(R"({"type": null, "maxLength": null, "$ref": null, "x-rule": 1, "format": "color"})",
                  {R"("text")"}, {});
}

TEST(Validator, ChecksArraysOfEveryDraft) {
  expect_verdicts(R"({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}})",
                  {"[]", R"(["a", 1])"}, {"[1]", R"(["a", "b"])"});
  expect_verdicts(R"({"items": [{"type": "string"}], "additionalItems": false})", {R"(["a"])"},
                  {R"(["a", 1])"});
  expect_verdicts(R"({"contains": {"const": 1}})", {"[2, 1]", "{}"}, {"[]", "[2]"});
  expect_verdicts(R"({"contains": {"const": 1}, "minContains": 0, "maxContains": 1})", {"[]", "[1, 2]"},
                  {"[1, 1]"});
  expect_verdicts(
      R"({"allOf": [{"prefixItems": [true]}], "contains": {"const": 7}, "unevaluatedItems": false})",
      {"[1, 7, 7]"}, {"[1, 7, 2]"});
}

TEST(Validator, ChecksObjectsOfEveryDraft) {
  expect_verdicts(R"({"patternProperties": {"^x": {"type": "integer"}}, "properties": {"a": true},
                      "additionalProperties": false, "minProperties": 1, "maxProperties": 2})",
                  {R"({"a": 0, "x1": 1})"},
                  {"{}", R"({"x": "a"})", R"({"b": 1})", R"({"a": 0, "x": 1, "xx": 2})"});
  for (const auto* schema :
       {R"({"dependencies": {"a": ["b"], "c": {"required": ["d"]}}})",
        R"({"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"c": {"required": ["d"]}}})"})
    expect_verdicts(schema, {R"({"a": 1, "b": 1})", R"({"d": 1})"}, {R"({"a": 1})", R"({"c": 1})"});
  expect_verdicts(R"({"anyOf": [{"properties": {"a": {"const": 1}}}, {"$ref": "#/$defs/b"}],
                      "$defs": {"b": {"properties": {"b": true}}}, "unevaluatedProperties": false})",
                  {R"({"a": 1, "b": 2})"}, {R"({"a": 2, "b": 2})", R"({"c": 1})"});
}

TEST(Validator, ChecksCombinations) {
  expect_verdicts(R"({"oneOf": [{"required": ["name"]}, {"required": ["age"]}]})", {R"({"age": 1})"},
                  {"{}", R"({"name": "a", "age": 1})"});
  expect_verdicts(R"({"not": {"type": "string"}})", {"1"}, {R"("a")"});
  expect_verdicts(R"({"if": {"minimum": 10}, "then": {"multipleOf": 10}, "else": {"const": 1}})", {"20", "1"},
                  {"15", "2"});
}

TEST(Validator, ResolvesReferencesWithinTheSchema) {
  for (const auto* reference : {"#/$defs/a%20b", "types/n.json", "/v1/x/../types/n.json#",
                                "types/n.json#number", "https://example.com/v1/types/n.json", "#old"}) {
    expect_verdicts(
        fmt::format(R"({{"$id": "https://example.com/v1/root.json", "$ref": "{}", "maximum": 5, "$defs": {{
                        "a b": {{"$id": "types/n.json", "$anchor": "number", "type": "number"}},
                        "c": {{"id": "#old", "type": "number"}}}}}})",
                    reference),
        {"5"}, {"6", "null"});
  }
  expect_verdicts(R"({"$dynamicAnchor": "list", "type": "array", "items": {"$dynamicRef": "#list"}})",
                  {"[[]]"}, {"[[1]]"});
}

TEST(Validator, ReadsPatternsAsEcmaScriptDoes) {
  expect_strings("pattern", R"(^[\w-.]+$)", {"a-b.c"}, {"é", "a\n"});
  expect_strings("pattern", R"(^(?!x)(.)\1\s\u00e9\ud83d\ude00)", {"ßß\u00a0é😀!"}, {"xx é😀", "ab é😀"});
  expect_strings("pattern", R"(^[\s-a][^\S]\S$)", {"\ufeff\u3000\u0085", "-\t😀"},
                 {"b a", "\u0085 a", "   "});
  expect_strings("pattern", R"(b[^][[]\e)", {"ab\n[e"}, {"b"});
}

TEST(Validator, AssertsFormats) {
  expect_strings("format", "date", {"2024-02-29"}, {"2023-02-29", "2024-2-01", "2024-13-01"});
  expect_strings("format", "time", {"01:02:03.5+01:00", "15:59:60-08:00"}, {"01:02:03", "12:59:60Z"});
  expect_strings("format", "date-time", {"2024-01-31T23:59:59Z"}, {"2024-01-31", "2024-04-31T00:00:00Z"});
  expect_strings("format", "duration", {"P1Y2DT3S", "P2W"}, {"P", "P1YT", "P1S"});
  expect_strings("format", "uuid", {"123e4567-E89b-12d3-a456-426614174000"}, {"123e4567"});
  expect_strings("format", "email", {"a.b+c@example.com", R"("a @"@[127.0.0.1])"}, {"a", "a..b@c.d", "a@-b"});
  expect_strings("format", "hostname", {"a-1.example"}, {"", "a_b", "a-.b", std::string(64, 'a')});
  expect_strings("format", "ipv4", {"10.0.0.255"}, {"10.0.0.256", "10.0.0", "010.0.0.1"});
  expect_strings("format", "ipv6", {"::1", "::ffff:10.0.0.1"}, {"1::2::3", "12345::"});
  expect_strings("format", "uri", {"https://u@[::1]:80/a%20b?c=/#d", "urn:a:b"},
                 {"/a", "http://a b", "http://a/%2", "http://a:b/", "http://[1]/"});
  expect_strings("format", "uri-reference", {"", "../a:b#c", "//host"}, {"\\a", "#a#b", "1:a"});
  expect_strings("format", "iri", {"http://é.example/ü"}, {"é", "é:a"});
  expect_strings("format", "uri-template", {"/a/{b}{?c,d*}"}, {"/a/{", "{}"});
  expect_strings("format", "json-pointer", {"", "/a~1b"}, {"a", "/~2"});
  expect_strings("format", "regex", {"^a+$"}, {"[", "*"});
}

TEST(Validator, WhatCannotBeCheckedIsAnError) {
  for (
      const auto& [schema, reason] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
          {R"({"$ref": "other.json"})", R"(at "/$ref" refers to nothing within the schema: "other.json")"},
          {R"({"$ref": "#"})", "cycle of $ref"},
          {R"({"pattern": "("})", R"(the pattern "(" cannot be read)"},
          {R"({"minLength": -1})", R"(at "/minLength" must be an integer)"},
          {R"({"type": "text"})", "names no type"},
          {R"({"required": ["a\u0000"]})", "NUL"},
          {R"({"not": 1})", "must be an object, true or false"},
          {R"({"$dynamicAnchor": "a", "$dynamicRef": "#a", "$defs": {"b": {"$id": "b", "$dynamicAnchor": "a"}}})",
           "several dynamic anchors"},
          {"{", "the schema: not valid JSON"}}) {
    EXPECT_THROW(find_violation(schema, R"("a")"), Error) << schema;
    EXPECT_THAT(verdict(schema, R"("a")"), HasSubstr(reason));
  }
  EXPECT_THAT(verdict(R"({"multipleOf": 0})", "1"), HasSubstr("must not be zero"));
  EXPECT_EQ(verdict("{}", "[1,"), "it is not JSON");
}

TEST(Validator, ChecksLargeAndDeepDocuments) {
  const std::string nested = std::string(limits::json_depth, '[') + std::string(limits::json_depth, ']');
  EXPECT_EQ(verdict(R"({"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#"}}]})", nested),
            "valid");
  EXPECT_EQ(
      verdict(R"({"uniqueItems": true, "items": {"type": "integer"}})", "[" + numbered("{}", 100'000) + "]"),
      "valid");
  EXPECT_EQ(
      verdict(R"({"pattern": "^[a-z:]*$", "format": "uri"})", json_string("a:" + std::string(1 << 20, 'a'))),
      "valid");
}

TEST(Validator, SharedReferencesAreCheckedOnce) {
  const auto doubling =
      numbered(R"("{0}": {{"anyOf": [{{"$ref": "#/d/{1}"}}, {{"$ref": "#/d/{1}"}}]}})", 100);
  expect_verdicts(R"({"$ref": "#/d/0", "d": {"100": {"type": "null"},)" + doubling + "}}", {"null"}, {"1"});
}

TEST(Validator, HostileSchemasEndInAnError) {
  const auto chain = numbered(R"("{}": {{"$ref": "#/d/{}"}})", 20'000);
  EXPECT_THAT(verdict(R"({"$ref": "#/d/0", "d": {"20000": true,)" + chain + "}}", "1"),
              HasSubstr("more than 1024 subschemas"));

  const std::string too_long = fmt::format("{} steps", limits::validation_steps);
  const std::string letters = json_string(std::string(50'000, 'a') + "!" + std::string(50'000, 'a'));
  for (const auto* pattern : {"^(a+)+$", R"(a*\d)", R"(a{60000})", R"((a+)\1\d)"})
    EXPECT_THAT(verdict(R"({"pattern": )" + json_string(pattern) + "}", letters), HasSubstr(too_long))
        << pattern;
  EXPECT_THAT(verdict(R"({"items": {"allOf": [)" + numbered(R"({{"maximum": 1{}}})", 5000) + "]}}",
                      "[" + numbered("0", 5000) + "]"),
              HasSubstr(too_long));
}

}  // namespace
}  // namespace reprise::grammar

#include "schema/util/json.hpp"

#include <gmock/gmock.h>

#include "schema/util/json_writer.hpp"
#include "tests/error_of.hpp"

namespace reprise {
namespace {

using testing::HasSubstr;

TEST(Json, ErrorsNameThePlace) {
  const JsonDocument document(R"({"messages": [{}, {"content": 5}]})");
  const Json message = document.root().at("messages").items()[1];
  EXPECT_EQ(error_of([&] { message.at("content").as_string(); }),
            "messages[1].content must be a string, not a number");
  EXPECT_EQ(error_of([&] { message.at("role"); }), "messages[1].role is required");
  EXPECT_EQ(error_of([&] { message.at("content").as_int(0, 3); }),
            "messages[1].content must be from 0 to 3, not 5");
}

TEST(Json, ErrorsNameTheSource) {
  EXPECT_EQ(error_of([] { JsonDocument("[]", "config.json").root().at("x"); }),
            "config.json: the top level must be an object, not an array");
  EXPECT_THAT(error_of([] { JsonDocument("{", "config.json"); }), HasSubstr("config.json: not valid JSON"));
  EXPECT_THAT(error_of([] { JsonDocument(""); }), HasSubstr("not valid JSON"));
  EXPECT_THAT(error_of([] { JsonDocument(std::string(500, '[') + std::string(500, ']')); }),
              HasSubstr("nested deeper"));
}

TEST(Json, NullIsAbsentAndOrderSurvives) {
  const JsonDocument document("\xEF\xBB\xBF{\"z\": null, \"a\": 2.0}");
  EXPECT_FALSE(document.root().find("z"));
  EXPECT_EQ(document.root().at("a").as_int(), 2);
  EXPECT_EQ(document.root().members().front().first, "z");
}

TEST(Json, HalfASurrogatePairBecomesAReplacementCharacter) {
  const JsonDocument document(R"(["cut \ud83d", "\ude42\ud83d\ude42\\ud83d"])");
  EXPECT_EQ(document.root().items()[0].as_string(), "cut \uFFFD");
  EXPECT_EQ(document.root().items()[1].as_string(), "\uFFFD🙂\\ud83d");
  EXPECT_THAT(error_of([] { JsonDocument(R"("\q")"); }), HasSubstr("not valid JSON"));
}

TEST(Json, HugeIntegersAreNumbers) {
  const JsonDocument document("[100000000000000000000,18446744073709551615,-1]");
  EXPECT_EQ(document.root().items()[0].as_number(), 1e20);
  EXPECT_EQ(document.root().items()[1].as_bits(), document.root().items()[2].as_bits());
  EXPECT_EQ(document.root().dump(), "[100000000000000000000,18446744073709551615,-1]");
}

TEST(JsonWriter, TextSurvivesARoundTrip) {
  const std::string awkward("a\"\\\n\x01{:\0é", 10);
  JsonWriter json;
  json.object([&] {
    json.field("text", awkward);
    json.key("list").array([&] {
      json.value(1);
      json.value(0.5);
      json.object([] {});
      json.value(nullptr);
    });
  });
  const JsonDocument document(json.text());
  EXPECT_EQ(document.root().at("text").as_string(), awkward);
  EXPECT_EQ(document.root().at("list").dump(), "[1,0.5,{},null]");
}

TEST(Json, TextThatIsNotUtf8IsRefusedAsSuch) {
  EXPECT_EQ(error_of([] { JsonDocument(std::string("\xFF\xFE{\0\"\0a\0\"\0", 10)); }),
            "not valid JSON (UTF8_ERROR: The input is not valid UTF-8)");
}

TEST(Json, ANumberOfAnySizeIsKeptAsItIsSpelt) {
  const std::string text = R"([18446744073709552000,"2e999\"",-1e999,{"wei":20000000000000000001},1e400,7])";
  const JsonDocument document(text);
  EXPECT_EQ(document.root().dump(), text);
  EXPECT_EQ(document.root().items()[0].as_number(), 0x1p64);
  EXPECT_EQ(document.root().items()[2].as_number(), -std::numeric_limits<double>::max());
  EXPECT_THROW(JsonDocument("[18446744073709552000,1e]"), Error);
}

}  // namespace
}  // namespace reprise

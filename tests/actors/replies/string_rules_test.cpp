#include "tests/actors/replies/strings.hpp"

namespace reprise::grammar {
namespace {

Strings any_string(Quoting quoting, uint32_t min = 0, std::optional<uint32_t> max = {}) {
  return {quoting, [&](StringRules& rules) { return rules.string(min, max); }};
}

TEST(StringRules, EveryQuotingTakesOnlyValidUtf8) {
  for (const Quoting quoting : {json_quoting, token_quoting, xml_quoting, unquoted, Quoting{"", "", true}}) {
    const auto quote = [&](std::string_view text) {
      return fmt::format("{}{}{}", quoting.open, text, quoting.close);
    };
    any_string(quoting).expect(
        {quote(""), quote("a <b> é€🙂\x7F")},
        {quote("\xC0\x80"), quote("\xED\xA0\x80"), quote("\xF4\x90\x80\x80"), quote("\xC3")});
    any_string(quoting, 2, 3).expect({quote("é<"), quote("<<🙂")}, {quote("🙂"), quote("abcd")});
  }
}

TEST(StringRules, EscapesCountAsOneCharacter) {
  any_string({"", "", true}, 1, 1)
      .expect({R"(\n)", R"(\/)", R"(\u0041)", R"(\u00E9)", R"(\ud83d\uDE42)"},
              {"\n", "\"", R"(\x)", R"(\ud83d)", R"(\ude42)", R"(\u00g0)"});
  any_string(unquoted, 1, 1).expect({"\n", "\"", "\\"}, {R"(\n)"});
}

TEST(StringRules, AnUnescapedStringEndsAtItsFirstClose) {
  for (const std::optional<uint32_t> max : {std::optional<uint32_t>(), {100}, {100'000}}) {
    any_string(xml_quoting, 0, max)
        .expect({"\n\n</parameter>", "</p></parameter\n</parameter>", "<</parameters>\n</parameter>"},
                {"a</parameter>", "<</parameter>\n</parameter>", "a\n</parameter>\n</parameter>"});
  }
  any_string(token_quoting).expect({R"(<|"|><|"|<|"|>)"}, {R"(<|"|><|<|"|><|"|>)"});
  any_string({"", "aba"}).expect({"aaba", "abbaba"}, {"ababa"});
}

TEST(StringRules, ALongMaximumIsDroppedBeforeTheMinimumOrTheClose) {
  any_string(xml_quoting, 0, 255)
      .expect({times(255, "<") + "\n</parameter>"}, {times(256, "<") + "\n</parameter>"});
  any_string(xml_quoting, 2, 5000).expect({times(5001, "a") + "\n</parameter>"}, {"a\n</parameter>"});
}

TEST(StringRules, PatternsAndGrammarsAvoidTheCloseToo) {
  for (Strings strings :
       {Strings::matching("^a", {}, xml_quoting),
        Strings::in(TextGrammar::Syntax::gbnf, "root ::= \"a\" any*\nany ::= .", xml_quoting)})
    strings.expect({"a</p>\n</parameter>"}, {"b\n</parameter>", "a</parameter>\n</parameter>"});
}

TEST(StringRules, TextIsPlainOnlyWhereAllOfItMayFollow) {
  EXPECT_TRUE(any_string(unquoted).is_plain_after("a"));
  EXPECT_FALSE(any_string(xml_quoting).is_plain_after("a"));
  EXPECT_TRUE(any_string(token_quoting).is_plain_after(R"(<|"|>a<|)"));
  EXPECT_FALSE(any_string(token_quoting).is_plain_after(R"(<|"|>a<|")"));
  EXPECT_TRUE(Strings::matching(R"(^a[^"\n]*$)").is_plain_after("a"));
  EXPECT_FALSE(Strings::matching("^a.*$").is_plain_after(""));
  EXPECT_FALSE(Strings::matching("^[^x]*$").is_plain_after("a"));
  EXPECT_FALSE(Strings::matching("^[^é]*$").is_plain_after("a"));
  Strings counted = Strings::matching("^.*$", {.max = Grammar::plain_characters + 1});
  EXPECT_TRUE(counted.is_plain_after("a"));
  EXPECT_FALSE(counted.is_plain_after("ab"));
}

TEST(StringRules, OtherKeysAreNoNameInAnySpelling) {
  Strings(json_quoting, [](StringRules& rules) { return rules.string_other_than({"ab", "abé", "a/"}); })
      .expect({R"("")", R"("a")", R"("abc")", R"("abè")", R"("abéé")", R"("a\n")"},
              {R"("ab")", R"("abé")", R"("\u0061b")", R"("ab\u00e9")", R"("a\/")", R"("a\u002f")"});
}

}  // namespace
}  // namespace reprise::grammar

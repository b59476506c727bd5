#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <random>

#include "actors/text/grammar/characters/character_set.hpp"
#include "tests/actors/replies/strings.hpp"

namespace reprise::grammar {
namespace {

TEST(Pattern, ReadsWhatSchemasUse) {
  const std::vector<std::tuple<std::string, Texts, Texts>> examples{
      {R"(^[à-ÿ\u0100\x41\u{1F642}]+$)", {"éĀA🙂"}, {"a", "ā"}},
      {R"(^\p{Lu}[\p{L}\p{Nd}]*\P{L}$)", {"Éa中٣!"}, {"éa!", "Éa"}},
      {R"(^\uD83D\uDE42$)", {"🙂"}, {""}},
      {"(^a|b)(c$|d)", {"ac", "xbdx", "adx"}, {"xac", "acx"}},
      {"^(?<year>a)(?P<day>b)(?:c)$", {"abc"}, {"ab"}},
      {"^{a}x{,2}]$", {"{a}x{,2}]"}, {"{a}x]"}},
      {"^a(?i)é[^k](?-i:b)$", {"aÉxb"}, {"AÉxb", "aéKb", "aéxB"}},
      {R"(^[\w-.]\S[^][\s\S]$)", {"-é\n\n"}, {",é\n\n", "a\u00A0aa"}},
      {"^.$", {"🙂"}, {"\n", "\r", "a\n"}},
      {"a[]|b^", {}, {"a", "a[]", "b"}}};
  for (const auto& [pattern, valid, invalid] : examples) {
    SCOPED_TRACE(pattern);
    Strings::matching(pattern).expect(valid, invalid);
  }
  Strings::matching(R"(^[\x01"/\t]+$)", {}, json_quoting)
      .expect({R"("\u0001\"\//\t")"}, {R"("\u0002")", "\"\t\""});
}

TEST(Pattern, LookaroundIsLeftToTheValidator) {
  Strings::matching(R"(^(?!^[-+.]*$)[+-]?0*\d*\.?\d*\b$)").expect({"-1.50", "+"}, {"1e3", "1.2.3"});
}

TEST(Pattern, LengthsAreExactUnlessTheyTakeManyNodes) {
  Strings::matching("^[a-z]+$", {2, 10}).expect({"ab", times(10, "a")}, {"a", "aB", times(11, "a")});
  Strings::matching("b", {.max = 3}).expect({"ééb"}, {"aaa", "abaa"});
  Strings::matching("^[a-z]+$", {2, 100'000}).expect({times(100'001, "a")}, {"a", "aB"});
  Strings::matching("^[a-z]+$", {.min = 10'000}).expect({"a"}, {"aB"});
}

TEST(Pattern, WhatCannotBeMaskedSpendsNothing) {
  GrammarBuilder builder;
  StringRules rules(builder, json_quoting);
  for (const std::string& pattern : Texts{R"((a)\1)", R"(\p{Han})", "(a{999}){999}", "(){4000000000}", "(",
                                          "[z-a]", times(33, "(") + times(33, ")"), times(4097, "a")})
    EXPECT_EQ(string_matching(pattern, {}, rules), std::nullopt) << pattern;
  EXPECT_EQ(builder.edges(), 0);
}

TEST(Pattern, ManyPatternsLeaveRoomForTheRestOfTheGrammar) {
  GrammarBuilder builder;
  StringRules rules(builder, json_quoting);
  const std::optional<NodeId> first = string_matching("^a{5000}", {}, rules);
  ASSERT_TRUE(first);
  for (int use = 0; use < 1000; ++use) ASSERT_EQ(string_matching("^a{5000}", {}, rules), first);
  for (int count = 5001; count < 5010; ++count) string_matching(fmt::format("^a{{{}}}", count), {}, rules);
  EXPECT_NO_THROW(builder.text(times(limits::grammar_nodes / 2, "a"), end));
}

TEST(Pattern, FormatsMatchOnlyValidValues) {
  const std::vector<std::tuple<std::string, Texts, Texts>> examples{
      {"email", {"a.b+c@x-y.example.org"}, {"a", "a..b@x.org", ".a@x.org", "a@-x.org", "a b@x.org"}},
      {"hostname",
       {"localhost", "a.b-c.d.e.example.org", times(63, "a") + ".org"},
       {"", "-a", "a-.org", "a_b", "a..b", times(64, "a"), times(4, times(62, "a") + ".") + "org"}},
      {"ipv4", {"0.10.199.255"}, {"1.2.3", "1.2.3.256", "01.2.3.4"}},
      {"ipv6",
       {"::", "::1", "1::", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "1::3:4:5:6:7:8", "::ffff:1.2.3.4"},
       {":::", "1::2::3", "1:2:3:4:5:6:7", "1:2:3:4::5:6:7:8", "12345::", "1.2.3.4"}},
      {"uri",
       {"https://u:p@example.org:80/a%20b/?q=/#f", "urn:a:b", "file:///a", "http://[::1]/"},
       {"/a", "//example.org", "http://a b", "http://a/%2", "http://a:b/", "1a:b", "a:b#c#d"}},
      {"uri-reference", {"", "../a:b", "/a:b", "//example.org", "#f", "a:b"}, {"1:b", "\\a", "a b"}},
      {"duration", {"P1Y2M3DT4H5M6S", "PT36H", "P2W", "P1D"}, {"P", "PT", "P1DT", "P1H", "P1Y2W", "P1D2Y"}}};
  for (const auto& [format, valid, invalid] : examples) {
    SCOPED_TRACE(format);
    Strings::matching(pattern_of_format(format)).expect(valid, invalid);
  }
}

class RandomRegexes {
 public:
  explicit RandomRegexes(uint32_t seed) : random_(seed) {}

  std::string regex(int depth = 0) {
    std::string text;
    for (size_t items = random_() % 4; items > 0; --items) {
      const bool is_group = depth < 2 && random_() % 3 == 0;
      text += is_group ? pick({"(", "(?:", "(?i:", "(?s:"}) + regex(depth + 1) + ")"
                       : pick({"a", "b", "é", ".", "[ab]", "[^a]", "[b-é]", R"(\w)", R"(\W)", R"(\n)",
                               R"(\x{1F642})"});
      text += pick({"", "", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{2,}"});
      if (random_() % 8 == 0) text += pick({"^", "$"});
    }
    return random_() % 3 == 0 ? text + "|" + regex(depth + 1) : text;
  }

  std::string text() {
    std::string text;
    for (size_t length = random_() % 6; length > 0; --length)
      text += pick({"a", "a", "b", "B", "é", "É", "\n", "🙂"});
    return text;
  }

 private:
  std::string pick(const Texts& options) { return options[random_() % options.size()]; }

  std::mt19937 random_;
};

bool pcre2_finds(const std::string& regex, uint32_t options, const std::string& text) {
  int error = 0;
  size_t offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(
          reinterpret_cast<PCRE2_SPTR>(regex.data()), regex.size(),
          options | PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NO_AUTO_POSSESS | PCRE2_NO_START_OPTIMIZE,
          &error, &offset, nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const int result = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0, 0,
                                 match.get(), nullptr);
  EXPECT_GE(result, PCRE2_ERROR_NOMATCH);
  return result >= 0;
}

TEST(Pattern, RandomRegexesAgreeWithPcre2) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    RandomRegexes random(seed);
    // The last alternative keeps a regex from matching nothing, which would be refused.
    const std::string regex = random.regex() + "|x";
    Strings whole = Strings::in(TextGrammar::Syntax::regex, regex);
    Strings found = Strings::matching(regex, {1, 4});
    for (int count = 0; count < 40; ++count) {
      const std::string text = random.text();
      SCOPED_TRACE(fmt::format("seed {}: {} on '{}'", seed, regex, text));
      const size_t length = code_points_of(text).size();
      ASSERT_EQ(whole.has(text), pcre2_finds("(?:" + regex + ")$", PCRE2_ANCHORED, text));
      ASSERT_EQ(found.has(text), length >= 1 && length <= 4 && pcre2_finds(regex, 0, text));
    }
  }
}

}  // namespace
}  // namespace reprise::grammar

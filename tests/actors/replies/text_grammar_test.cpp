#include "actors/text/tokenizer/utf8.hpp"
#include "schema/util/json_strings.hpp"
#include "tests/actors/replies/strings.hpp"
#include "tests/error_of.hpp"

namespace reprise::grammar {
namespace {

using enum TextGrammar::Syntax;

TEST(TextGrammar, AChoiceIsOneOfItsTexts) {
  const std::string choices = R"(["yes", "yes.", "", "a\"\u001b"])";
  Strings::in(choice, choices).expect({"yes", "yes.", "", "a\"\x1B"}, {"ye", "yes!"});
  Strings::in(choice, choices, json_quoting).expect({R"("yes")", R"("a\"\u001b")"}, {"yes", R"("no")"});
}

TEST(TextGrammar, ThousandsOfChoicesAreOneParse) {
  std::string choices = R"(["")";
  for (char32_t index = 0; index < 3000; ++index) {
    std::string ideograph;
    tokenizing::append_code_point(ideograph, 0x4E00 + index);
    choices += fmt::format(R"(, "item {}", "{}!")", static_cast<int>(index), ideograph);
  }
  Strings::in(choice, choices + "]", json_quoting).expect({R"("item 2999")", R"("中!")"}, {R"("item 3000")"});
}

TEST(TextGrammar, ARegexMatchesTheWholeText) {
  Strings::in(regex, R"(\w+@\w+\.com\n)").expect({"a@b.com\n"}, {"a@b.com", " a@b.com\n"});
  Strings::in(regex, "^[]a]{,2}.$").expect({"]a\r", "b"}, {"aaab", "\n"});
  Strings::in(regex, "(?x) a + # Some.\n [ ]b").expect({"aa b"}, {"a a b"});
}

TEST(TextGrammar, ReadsGbnf) {
  Strings strings = Strings::in(gbnf, R"(
    # A list of settings.
    root ::= one-setting (";" ws one-setting){0,2}  # At most three.
    one-setting ::= [a-zé_]+ "=" (
        value |
        "\x41\u00e9\n" .
      )
      | "none"
    value ::= "\"" char* "\"" (=";") | [0-9]{ 2 } |
    char ::= [^"\\\]] | "\\" ["n]
    ws::=" "?)");
  strings.expect({"é=12; b=;none", R"(a="x\"y")", "a=Aé\n\n"}, {"", "a=1", "a=;a=;a=;a=", R"(a="]")"});
  Strings text = Strings::in(gbnf, "root ::= char*\nchar ::= [^\"\\\\] | \"\\\\\" [\"n]");
  EXPECT_TRUE(text.is_plain_after("a"));
}

TEST(TextGrammar, ReadsLark) {
  Strings strings = Strings::in(lark, R"(
    // Two kinds of comment.
    ?item: NAME [":" _value] -> named  # The second.
         // Between alternatives.
         | "nil"i
    start: item ("," item)~0..2
    _value.2: INT | TEXT | /x\/y/i | ("a".."c")~2 | "\d\n"{2,3} \
        "!"
    NAME: ("a".."z" | '_')+ SUFFIX?
    SUFFIX.-1: "#" DIGIT
    %import common (INT, DIGIT, WS)
    %import common.ESCAPED_STRING -> TEXT
    %ignore WS
    %ignore /;.*/)");
  strings.expect({"a", " a_#1 : 12 ,NiL ; why\n, b:X/y ", R"(a:"\"")", "a:a c", "a:\\d\n\\d\n!"},
                 {"", "a b", "a #1", "a:1 2", "a,a,a,a", "a:ad", R"(a:"\")"});
  Strings::in(lark, "first: second second\nsecond: \"a\"").expect({"aa"}, {"a"});
}

TEST(TextGrammar, ImportsLarksCommonTerminals) {
  const std::vector<std::tuple<std::string, Texts, Texts>> examples{
      {"SIGNED_NUMBER", {"-1", "+.5e-3", "2."}, {".", "1e"}},
      {"FLOAT", {"1e3", "1.", ".5"}, {"1", "-1.0"}},
      {"CNAME", {"_a1"}, {"1a"}},
      {"C_COMMENT", {"/***/", "/* a\n*b */"}, {"/* */ */"}},
      {"NEWLINE", {"\r\n\n"}, {"\r"}}};
  for (const auto& [name, valid, invalid] : examples)
    Strings::in(lark, fmt::format("start: {0}\n%import common.{0}", name)).expect(valid, invalid);
}

TEST(TextGrammar, ALongEditIsPlainTextInEveryQuoting) {
  const std::string edits = R"(
start: "=== Edits" LF edit+ "=== Done" LF?
edit: create | modify
create: "=== Create " path LF added+
modify: "=== Modify " path LF (place | changed)+
path: /(.+)/
added: ">" /(.*)/ LF -> line
place: ("at" | "at " /(.+)/) LF
changed: (">" | "<" | " ") /(.*)/ LF
%import common.LF
)";
  const std::string start =
      "=== Edits\n" + times(300, "=== Create a b\n>\n=== Modify é\nat f()\n" + times(20, "<\t\"x\\\"\n")) +
      ">a";
  const std::string whole = start + "\n=== Done";
  Strings bare = Strings::in(lark, edits);
  bare.expect({whole}, {start, start + "\nb\n=== Done"});
  EXPECT_TRUE(bare.is_plain_after(start));
  Strings escaped = Strings::in(lark, edits, json_quoting);
  escaped.expect({json_string(whole)}, {'"' + whole + '"'});
  EXPECT_TRUE(escaped.is_plain_after(R"("=== Edits\n=== Create a\n>\u00e9)"));
  Strings::in(lark, edits, xml_quoting)
      .expect({whole + "\n</parameter>", whole + "\n\n</parameter>"},
              {start + "</parameter>\n=== Done\n</parameter>"});
}

TEST(TextGrammar, ListsDoNotGrowTheStack) {
  for (const std::string rules :
       {R"(root ::= "a" | "a" "," root)", R"(root ::= "a" ("," root)?)", R"(root ::= root "," "a" | "a")",
        R"(root ::= (root ",")? "a")", R"(root ::= "a" more   more ::= "" | "," root)",
        R"(root ::= before "a"   before ::= root "," | "")",
        R"(root ::= ("" | root2)* "a"   root2 ::= ("a,"?)*)"}) {
    SCOPED_TRACE(rules);
    Strings::in(gbnf, rules).expect({"a", times(2000, "a,") + "a"}, {"", "a,", "aa"});
  }
}

TEST(TextGrammar, NestingTakesOneParseAndOneLevel) {
  for (const std::string sums : {R"(sum: product | sum "+" product)", R"(sum: product "+" sum | product)"}) {
    Strings::in(lark, sums + R"grammar(
      product: atom | product "*" atom
      atom: /\d/ | "-" atom | "(" sum ")")grammar")
        .expect({"1+-2*(3+4)", times(100, "(") + "1" + times(100, "*2+3)")}, {"1+", "(1", "1)"});
  }
}

TEST(TextGrammar, ErrorsNameTheLineAndTheCause) {
  const std::vector<std::tuple<TextGrammar::Syntax, std::string, std::string>> cases{
      {choice, "[]", "no text matches"},
      {choice, "[1]", "must be a string"},
      {regex, "a(?=b)", "lookaround is not supported at"},
      {regex, R"((a)\1)", "a back reference"},
      {regex, R"(\ba)", "a word boundary"},
      {regex, "a++", "possessive"},
      {regex, "a**", "nothing to repeat"},
      {regex, "a{2,1}", "out of order"},
      {regex, "[[:alpha:]]", "POSIX"},
      {regex, "(a", "expected ')' at the end"},
      {regex, "\xC3", "not valid UTF-8"},
      {gbnf, "a ::= \"a\"", "\"root\" is not defined"},
      {gbnf, "root ::= a\n\na ::= b\n", "line 3: \"b\" is not defined"},
      {gbnf, "root ::= \"a\"\nroot ::= \"b\"\n\n", "line 2: \"root\" is defined twice"},
      {gbnf, "root ::=\n \"a\n\n", "line 2: the literal is not closed"},
      {gbnf, "root ::= <think>", "a token is not supported"},
      {gbnf, "root ::= \"a\" root", "no text matches"},
      {gbnf, "root ::= a\na ::= \" \"? a \"x\" | \"y\"", "line 2: \"a\" is left-recursive"},
      {lark, "start: A\nA: /a(?!b)/", "line 2: lookaround"},
      {lark, "start: /^a/", "an anchor"},
      {lark, "start: A\nA: start", "line 2: a terminal cannot use the rule \"start\""},
      {lark, "start: \"a\"\n%declare A", "line 2: this statement is not supported"},
      {lark, "list{x}: x", "templates"},
      {lark, "%import common.NOTHING", "no terminal \"NOTHING\""},
      {lark, "%import python.NAME", "only the terminals of common"},
      {lark, "start \"a\"", "line 1: expected ':'"}};
  for (const auto& [syntax, definition, cause] : cases)
    EXPECT_THAT(error_of([&] { Strings::in(syntax, definition); }), testing::HasSubstr(cause)) << definition;
}

TEST(TextGrammar, HostileDefinitionsAreRefused) {
  std::string doubling = "start: A60\nA0: \"a\"?\n";
  for (int level = 1; level <= 60; ++level) doubling += fmt::format("A{0}: A{1} A{1}\n", level, level - 1);
  const std::vector<std::tuple<TextGrammar::Syntax, std::string, std::string>> cases{
      {regex, times(limits::text_grammar_bytes + 1, "a"), "more than 262144 bytes"},
      {regex, times(100'000, "("), "over 32 deep"},
      {gbnf, "root ::= " + times(100'000, "("), "over 32 deep"},
      {lark, "start: " + times(100'000, "["), "over 32 deep"},
      {regex, "((a{999}){999}){999}", "too large"},
      {regex, "(){4000000000}", "too large"},
      {regex, times(50'000, R"(\p{L})"), "too complex"},
      {lark, doubling, "is too large when its parts are written out"}};
  for (const auto& [syntax, definition, cause] : cases) {
    EXPECT_THAT(error_of([&] { Strings::in(syntax, definition); }), testing::HasSubstr(cause))
        << definition.substr(0, 30);
  }
}

TEST(TextGrammar, LongChainsNeedNoRecursion) {
  std::string chain = "root ::= r0\n";
  for (int link = 0; link < 10'000; ++link) chain += fmt::format("r{} ::= \"a\" r{}\n", link, link + 1);
  Strings::in(gbnf, chain + "r10000 ::= \"b\"" + times(10'000, "?"))
      .expect({times(10'000, "a") + "b"}, {"ab"});
}

}  // namespace
}  // namespace reprise::grammar

#include "actors/text/grammar/syntax/lark_parser.hpp"

#include <algorithm>
#include <array>

#include "actors/text/grammar/syntax/regex_parser.hpp"

namespace reprise::grammar {
namespace {

/// The terminals of `%import common`.
constexpr auto common_terminals = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"CNAME", R"([A-Za-z_]\w*)"},
    {"CPP_COMMENT", "//.*"},
    {"CR", R"(\r)"},
    {"C_COMMENT", R"(/\*([^*]|\*+[^*/])*\*+/)"},
    {"DECIMAL", R"(\d+\.\d*|\.\d+)"},
    {"DIGIT", R"(\d)"},
    {"ESCAPED_STRING", R"("([^"\\\n]|\\.)*")"},
    {"FLOAT", R"(\d+[eE][+-]?\d+|(\d+\.\d*|\.\d+)([eE][+-]?\d+)?)"},
    {"HEXDIGIT", R"([\dA-Fa-f])"},
    {"INT", R"(\d+)"},
    {"LCASE_LETTER", "[a-z]"},
    {"LETTER", "[A-Za-z]"},
    {"LF", R"(\n)"},
    {"NEWLINE", R"((\r?\n)+)"},
    {"NUMBER", R"((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?)"},
    {"SH_COMMENT", "#.*"},
    {"SIGNED_FLOAT", R"([+-]?(\d+[eE][+-]?\d+|(\d+\.\d*|\.\d+)([eE][+-]?\d+)?))"},
    {"SIGNED_INT", R"([+-]?\d+)"},
    {"SIGNED_NUMBER", R"([+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?)"},
    {"SQL_COMMENT", "--.*"},
    {"UCASE_LETTER", "[A-Z]"},
    {"WORD", "[A-Za-z]+"},
    {"WS", R"([ \t\n\f\r]+)"},
    {"WS_INLINE", R"([ \t]+)"},
});

class LarkParser {
 public:
  LarkParser(Scanner& scanner, Expressions& expressions) : scanner_(scanner), expressions_(expressions) {}

  ExpressionId parse() {
    for (skip_lines(scanner_); !scanner_.at_end(); skip_lines(scanner_)) {
      if (scanner_.next_is("%")) {
        parse_statement();
      } else {
        parse_definition();
      }
      skip_space(scanner_);
      if (!scanner_.at_end() && !scanner_.next_is("\n")) throw scanner_.error("expected the end of the line");
    }
    expressions_.define(ignored_rule, 1,
                        ignored_.empty() ? expressions_.sequence({})
                                         : expressions_.repeat(expressions_.choice(ignored_), {}));
    const std::string_view start = expressions_.is_defined("start") ? "start" : first_rule_.value_or("start");
    return expressions_.sequence({expressions_.rule(ignored_rule, 1), expressions_.rule(start, 1)});
  }

 private:
  /// Matches what may come before the text, and after each terminal of a rule.
  static constexpr std::string_view ignored_rule = "%ignore";

  static void skip_space(Scanner& scanner) {
    do {
      scanner.take_while_in(" \t\r");
    } while (scanner.take("\\\n") || scanner.take("\\\r\n"));
    if (scanner.take("//") || scanner.take("#")) scanner.take_until_in("\n");
  }

  static void skip_lines(Scanner& scanner) {
    do {
      skip_space(scanner);
    } while (scanner.take("\n"));
  }

  static bool is_terminal(std::string_view name) {
    return std::ranges::none_of(name, [](char letter) { return letter >= 'a' && letter <= 'z'; });
  }

  /// Inside brackets, a line break is a space.
  void skip() { depth_ > 0 ? skip_lines(scanner_) : skip_space(scanner_); }

  bool take(std::string_view text) {
    skip();
    return scanner_.take(text);
  }

  void expect(std::string_view text) {
    skip();
    scanner_.expect(text);
  }

  /// A name may have hyphens, as in llguidance.
  std::string_view take_name() {
    skip();
    std::string_view name = Scanner(scanner_).take_name("_-");
    name = name.substr(0, name.find_last_not_of('-') + 1);
    if (name.empty()) throw scanner_.error("expected a name");
    return scanner_.take_bytes(name.size());
  }

  uint32_t take_count() {
    skip();
    if (const std::optional<uint32_t> count = scanner_.take_count()) return *count;
    throw scanner_.error("expected a count");
  }

  void parse_statement() {
    if (take("%import")) return parse_import();
    if (!take("%ignore")) throw scanner_.error("this statement is not supported");
    is_in_terminal_ = true;
    ignored_.push_back(parse_choice());
  }

  void parse_import() {
    if (take_name() != "common") throw Error::invalid("only the terminals of common can be imported");
    if (take(".")) {
      const std::string_view name = take_name();
      return import_as(name, take("->") ? take_name() : name);
    }
    expect("(");
    do {
      const std::string_view name = take_name();
      import_as(name, name);
    } while (take(","));
    expect(")");
  }

  void import_as(std::string_view name, std::string_view alias) {
    for (const auto& [common_name, regex] : common_terminals) {
      if (common_name == name)
        return expressions_.define(alias, scanner_.line(),
                                   parse_regex(regex, RegexUse::terminal, expressions_));
    }
    throw Error::invalid("common has no terminal " + in_quotes(name));
  }

  /// A rule's prefix and priority, and an alternative's alias, shape only the parse tree.
  void parse_definition() {
    const size_t line = scanner_.line();
    scanner_.take_while_in("!?");
    const std::string_view name = take_name();
    if (scanner_.next_is_in("{[")) throw scanner_.error("templates and a rule's options are not supported");
    if (take(".")) scanner_.take_while_in("+-0123456789");
    expect(":");
    is_in_terminal_ = is_terminal(name);
    if (!is_in_terminal_ && !first_rule_) first_rule_ = name;
    expressions_.define(name, line, parse_choice());
  }

  ExpressionId parse_choice() {
    std::vector<ExpressionId> options;
    do {
      std::vector<ExpressionId> items;
      for (skip(); !scanner_.at_end() && !scanner_.next_is_in("|)]\n") && !scanner_.next_is("->"); skip())
        items.push_back(parse_repeat());
      if (take("->")) take_name();
      options.push_back(expressions_.sequence(std::move(items)));
    } while (take_bar());
    return expressions_.choice(std::move(options));
  }

  /// A line that starts with a bar continues the one before.
  bool take_bar() {
    Scanner ahead = scanner_;
    skip_lines(ahead);
    if (!ahead.take("|")) return false;
    scanner_ = ahead;
    return true;
  }

  ExpressionId parse_repeat() {
    const ExpressionId atom = parse_atom();
    if (take("~")) {
      const uint32_t min = take_count();
      return expressions_.repeat(atom, {min, take("..") ? take_count() : min});
    }
    const std::optional<CountRange> count = scanner_.take_repetition();
    return count ? expressions_.repeat(atom, *count) : atom;
  }

  ExpressionId parse_atom() {
    if (scanner_.take("(")) return parse_group(")");
    if (scanner_.take("[")) return expressions_.repeat(parse_group("]"), {.max = 1});
    if (scanner_.next_is_in("\"'")) return with_ignored(parse_string_or_range());
    if (scanner_.next_is("/")) return with_ignored(parse_regex_literal());
    if (scanner_.next_is_in("%<@&~{")) throw scanner_.error("this construct is not supported");
    const std::string_view name = take_name();
    if (is_in_terminal_ && !is_terminal(name))
      throw Error::invalid(fmt::format("a terminal cannot use the rule {}", in_quotes(name)));
    const ExpressionId rule = expressions_.rule(name, scanner_.line());
    return is_terminal(name) ? with_ignored(rule) : rule;
  }

  ExpressionId with_ignored(ExpressionId terminal) {
    if (is_in_terminal_) return terminal;
    return expressions_.sequence({terminal, expressions_.rule(ignored_rule, 1)});
  }

  ExpressionId parse_group(std::string_view close) {
    const NestingLevel level(depth_);
    const ExpressionId content = parse_choice();
    expect(close);
    return content;
  }

  ExpressionId parse_string_or_range() {
    const std::u32string text = take_string();
    if (scanner_.take("i")) return expressions_.text(text, true);
    if (!take("..")) return expressions_.text(text);
    skip();
    const std::u32string last = take_string();
    if (text.size() != 1 || last.size() != 1 || last < text)
      throw Error::invalid("a range must be from one character to a later one");
    return expressions_.character(CharacterSet::between(text[0], last[0]));
  }

  std::u32string take_string() {
    if (!scanner_.next_is_in("\"'")) throw scanner_.error("expected a string");
    const std::string_view quote = scanner_.take_bytes(1);
    std::u32string text;
    while (!scanner_.take(quote)) {
      if (scanner_.at_end() || scanner_.next_is("\n")) throw scanner_.error("the string is not closed");
      // As in Python, any other backslash stands for itself.
      Scanner ahead = scanner_;
      const bool is_escape = ahead.take("\\") && ahead.next_is_in("\\\"'fnrtuUx");
      text += is_escape ? scanner_.take_escapable_character() : scanner_.take_character();
    }
    return text;
  }

  ExpressionId parse_regex_literal() {
    const std::string_view rest = scanner_.rest();
    size_t close = 1;
    while (close < rest.size() && rest[close] != '/') close += rest[close] == '\\' ? 2 : 1;
    if (close >= rest.size()) throw scanner_.error("the regex is not closed");
    scanner_.take_bytes(close + 1);
    return parse_regex(rest.substr(1, close - 1), RegexUse::terminal, expressions_,
                       scanner_.take_while_in("imslux"));
  }

  Scanner& scanner_;
  Expressions& expressions_;
  size_t depth_ = 0;
  bool is_in_terminal_ = false;
  std::optional<std::string_view> first_rule_;
  std::vector<ExpressionId> ignored_;
};

}  // namespace

ExpressionId parse_lark(Scanner& scanner, Expressions& expressions) {
  return LarkParser(scanner, expressions).parse();
}

}  // namespace reprise::grammar

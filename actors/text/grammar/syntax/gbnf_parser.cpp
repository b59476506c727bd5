#include "actors/text/grammar/syntax/gbnf_parser.hpp"

#include "actors/text/grammar/syntax/character_class.hpp"

namespace reprise::grammar {
namespace {

class GbnfParser {
 public:
  GbnfParser(Scanner& scanner, Expressions& expressions) : scanner_(scanner), expressions_(expressions) {}

  ExpressionId parse() {
    for (skip_space(scanner_); !scanner_.at_end();) {
      if (!starts_rule()) throw scanner_.error("expected a rule's name and '::='");
      const size_t line = scanner_.line();
      const std::string_view name = take_name(scanner_);
      if (expressions_.is_defined(name)) throw Error::invalid(in_quotes(name) + " is defined twice");
      skip_space(scanner_);
      scanner_.take("::=");
      expressions_.define(name, line, parse_choice());
    }
    return expressions_.rule("root", 1);
  }

 private:
  static void skip_space(Scanner& scanner) {
    for (scanner.take_while_in(" \t\r\n"); scanner.take("#"); scanner.take_while_in(" \t\r\n"))
      scanner.take_until_in("\n");
  }

  static std::string_view take_name(Scanner& scanner) { return scanner.take_name("_-"); }

  /// A rule lasts until the next one starts, on however many lines.
  bool starts_rule() const {
    Scanner ahead = scanner_;
    if (take_name(ahead).empty()) return false;
    skip_space(ahead);
    return ahead.next_is("::=");
  }

  ExpressionId parse_choice() {
    std::vector<ExpressionId> options;
    do {
      std::vector<ExpressionId> items;
      skip_space(scanner_);
      while (!scanner_.at_end() && !scanner_.next_is_in("|)") && !starts_rule())
        items.push_back(parse_repeat());
      options.push_back(expressions_.sequence(std::move(items)));
    } while (scanner_.take("|"));
    return expressions_.choice(std::move(options));
  }

  ExpressionId parse_repeat() {
    ExpressionId item = parse_atom();
    for (skip_space(scanner_); const auto count = scanner_.take_repetition(); skip_space(scanner_))
      item = expressions_.repeat(item, *count);
    return item;
  }

  ExpressionId parse_atom() {
    if (scanner_.take("\"")) return parse_literal();
    if (scanner_.take("[")) return expressions_.character(take_class(scanner_, {}, expressions_.budget()));
    if (scanner_.take(".")) return expressions_.character(CharacterSet::all());
    if (scanner_.take("(=")) {
      parse_group();  // XGrammar's hint at what follows a rule, which changes no text.
      return expressions_.sequence({});
    }
    if (scanner_.take("(")) return parse_group();
    if (scanner_.next_is_in("<!")) throw scanner_.error("a token is not supported");
    const std::string_view name = take_name(scanner_);
    if (name.empty()) throw scanner_.error("expected a literal, a class, a group or a rule's name");
    return expressions_.rule(name, scanner_.line());
  }

  ExpressionId parse_group() {
    const NestingLevel level(depth_);
    const ExpressionId content = parse_choice();
    scanner_.expect(")");
    return content;
  }

  ExpressionId parse_literal() {
    std::u32string text;
    const Scanner at_text = scanner_;
    while (!scanner_.take("\"")) {
      if (scanner_.at_end()) {
        scanner_ = at_text;
        throw scanner_.error("the literal is not closed");
      }
      text += scanner_.take_escapable_character();
    }
    return expressions_.text(text);
  }

  Scanner& scanner_;
  Expressions& expressions_;
  size_t depth_ = 0;
};

}  // namespace

ExpressionId parse_gbnf(Scanner& scanner, Expressions& expressions) {
  return GbnfParser(scanner, expressions).parse();
}

}  // namespace reprise::grammar

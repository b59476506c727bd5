#include "actors/text/grammar/syntax/regex_parser.hpp"

#include "actors/text/grammar/syntax/character_class.hpp"

namespace reprise::grammar {
namespace {

class RegexParser {
 public:
  RegexParser(std::string_view regex, RegexUse use, Expressions& expressions)
      : scanner_(regex), use_(use), expressions_(expressions) {}

  ExpressionId parse(std::string_view flags) {
    set_flags(flags, true);
    const ExpressionId root = parse_choice();
    if (!scanner_.at_end()) throw scanner_.error("there is no group to close");
    return root;
  }

 private:
  struct Flags {
    bool ignores_case = false;
    bool dot_is_any = false;
    bool is_multiline = false;
    bool is_verbose = false;
  };

  bool is_ecmascript() const { return use_ == RegexUse::schema_pattern; }

  void set_flags(std::string_view letters, bool value) {
    for (const char letter : letters) {
      if (!std::string_view("ismxu").contains(letter))
        throw Error::invalid(fmt::format("the flag '{}' is not supported", letter));
      if (letter == 'i') flags_.ignores_case = value;
      if (letter == 's') flags_.dot_is_any = value;
      if (letter == 'm') flags_.is_multiline = value;
      if (letter == 'x') flags_.is_verbose = value;
    }
  }

  /// Leaves out a construct that only narrows the matches, if that is allowed.
  ExpressionId left_out(const Scanner& at, std::string_view construct) {
    if (use_ != RegexUse::schema_pattern) throw at.error(fmt::format("{} is not supported", construct));
    return expressions_.sequence({});
  }

  void skip_verbose_space() {
    while (flags_.is_verbose && scanner_.next_is_in(" \t\r\n#")) {
      if (scanner_.take("#")) scanner_.take_until_in("\n");
      scanner_.take_while_in(" \t\r\n");
    }
  }

  ExpressionId parse_choice() {
    std::vector<ExpressionId> options;
    do {
      std::vector<ExpressionId> items;
      for (skip_verbose_space(); !scanner_.at_end() && !scanner_.next_is_in("|)"); skip_verbose_space())
        items.push_back(parse_repeat());
      options.push_back(expressions_.sequence(std::move(items)));
    } while (scanner_.take("|"));
    return expressions_.choice(std::move(options));
  }

  ExpressionId parse_repeat() {
    const ExpressionId atom = parse_atom();
    skip_verbose_space();
    const Scanner at_count = scanner_;
    const std::optional<CountRange> count = take_repetition();
    if (!count) return atom;
    // Laziness changes which match is found, not whether one is.
    if (!scanner_.take("?") && scanner_.take("+")) left_out(at_count, "a possessive repetition");
    return expressions_.repeat(atom, *count);
  }

  /// Braces are literal if they have a space or, in ECMAScript, no minimum.
  std::optional<CountRange> take_repetition() {
    Scanner ahead = scanner_;
    const std::optional<CountRange> count = ahead.take_repetition();
    const std::string_view taken = scanner_.rest().substr(0, scanner_.rest().size() - ahead.rest().size());
    if (taken.contains(' ') || (is_ecmascript() && taken.starts_with("{,"))) return std::nullopt;
    scanner_ = ahead;
    return count;
  }

  ExpressionId parse_atom() {
    const Scanner at_atom = scanner_;
    if (take_repetition()) throw at_atom.error("there is nothing to repeat");
    if (scanner_.take("(")) return parse_group(at_atom);
    if (scanner_.take("[")) {
      const ClassSyntax syntax{.ignores_case = flags_.ignores_case, .may_be_empty = is_ecmascript()};
      return expressions_.character(take_class(scanner_, syntax, expressions_.budget()));
    }
    if (scanner_.take(".")) {
      const std::u32string_view line_breaks = is_ecmascript() ? U"\n\r" : U"\n";
      return expressions_.character(~CharacterSet::of(flags_.dot_is_any ? U"" : line_breaks));
    }
    if (const std::optional<ExpressionId> assertion = parse_assertion()) return *assertion;
    if (const auto set = take_class_escape(scanner_, expressions_.budget()))
      return expressions_.character(*set);
    if (Scanner ahead = scanner_; ahead.take("\\") && ahead.next_is_in("123456789k"))
      throw scanner_.error("a back reference is not supported");
    return expressions_.text(std::u32string(1, scanner_.take_escapable_character()), flags_.ignores_case);
  }

  std::optional<ExpressionId> parse_assertion() {
    const Scanner at = scanner_;
    if (scanner_.take("\\b") || scanner_.take("\\B")) return left_out(at, "a word boundary");
    const bool is_start = scanner_.take("^") || scanner_.take("\\A");
    if (!is_start && !scanner_.take("$") && !scanner_.take("\\z") && !scanner_.take("\\Z"))
      return std::nullopt;
    if (use_ == RegexUse::terminal) return left_out(at, "an anchor in a grammar");
    if (flags_.is_multiline && at.next_is_in("^$")) return left_out(at, "a multi-line anchor");
    return expressions_.anchor(is_start ? Expression::Kind::at_start : Expression::Kind::at_end);
  }

  ExpressionId parse_group(const Scanner& at_group) {
    const Flags outer_flags = flags_;
    if (scanner_.take("?=") || scanner_.take("?!") || scanner_.take("?<=") || scanner_.take("?<!")) {
      const ExpressionId nothing = left_out(at_group, "lookaround");
      parse_group_content(outer_flags);
      return nothing;
    }
    if (scanner_.take("?#")) {
      scanner_.take_until_in(")");
      scanner_.expect(")");
      return expressions_.sequence({});
    }
    if (scanner_.next_is("?P=")) throw at_group.error("a back reference is not supported");
    if (scanner_.take("?>")) {
      left_out(at_group, "an atomic group");
    } else if (scanner_.take("?<") || scanner_.take("?P<")) {
      scanner_.take_name("_$");
      scanner_.expect(">");
    } else if (scanner_.take("?")) {
      set_flags(scanner_.take_name(""), true);
      if (scanner_.take("-")) set_flags(scanner_.take_name(""), false);
      // With no content, the flags last to the end of the enclosing group.
      if (scanner_.take(")")) return expressions_.sequence({});
      scanner_.expect(":");
    }
    return parse_group_content(outer_flags);
  }

  ExpressionId parse_group_content(Flags outer_flags) {
    const NestingLevel level(depth_);
    const ExpressionId content = parse_choice();
    scanner_.expect(")");
    flags_ = outer_flags;
    return content;
  }

  Scanner scanner_;
  RegexUse use_;
  Expressions& expressions_;
  Flags flags_;
  size_t depth_ = 0;
};

}  // namespace

ExpressionId parse_regex(std::string_view regex, RegexUse use, Expressions& expressions,
                         std::string_view flags) {
  return RegexParser(regex, use, expressions).parse(flags);
}

}  // namespace reprise::grammar

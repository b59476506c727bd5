#include <fmt/format.h>

#include "actors/text/jinja/parser/expression_parser.hpp"
#include "actors/text/jinja/unicode.hpp"
#include "schema/limits.hpp"

namespace reprise::jinja {

namespace {

/// A recursive-descent parser of a template's statements.
class StatementParser {
 public:
  explicit StatementParser(Program& program) : cursor_(program.lexemes), names_(program.names) {}

  Body run() {
    Body body;
    try {
      while (!cursor_.at(Kind::end)) body.push_back(statement());
    } catch (const Error& error) {
      throw at_line(cursor_.line(), error);
    }
    names_.check_calls();
    return body;
  }

 private:
  using Kind = Lexeme::Kind;
  using Action = decltype(Statement::action);

  Statement statement() {
    const Lexeme& first = cursor_.next();
    if (first.kind == Kind::data) return {first.line, Print{{.literal = Text(first.text)}}};
    if (first.kind == Kind::open_print) {
      Print print{parser_.expressions()};
      cursor_.expect(Kind::close_print, R"("}}")");
      return {first.line, std::move(print)};
    }
    Statement tagged{first.line, tag(cursor_.expect_name())};
    cursor_.expect(Kind::close_tag, R"("%}")");
    return tagged;
  }

  /// Reads up to the `%}` of the statement's last tag.
  Action tag(std::string_view name) {
    if (name == "if") return if_statement();
    if (name == "for") return for_statement();
    if (name == "set") return set_statement();
    if (name == "macro") return macro_statement();
    if (name == "filter") return Print{filtered_block(parser_.filter(empty_block()), "endfilter")};
    if (name == "generation") return Print{filtered_block(empty_block(), "endgeneration")};
    if (name == "break" || name == "continue") {
      if (!in_loop_) throw Error::invalid(fmt::format("{} is not directly inside a loop", in_quotes(name)));
      return name == "break" ? ControlFlow::break_loop : ControlFlow::continue_loop;
    }
    if (name.starts_with("end") || name == "else" || name == "elif") {
      throw Error::invalid(fmt::format("the tag {} is out of place", in_quotes(name)));
    }
    throw unsupported("tag", name);
  }

  /// Reads from the end of a tag up to the name of the next tag that is one of `stops`.
  Body body_until(std::initializer_list<std::string_view> stops, bool in_loop) {
    cursor_.accept(":");
    cursor_.expect(Kind::close_tag, R"("%}")");
    LexemeCursor::NestingGuard nesting(cursor_);
    nesting.deepen();
    const bool was_in_loop = std::exchange(in_loop_, in_loop);
    const auto is_next = [&](std::string_view stop) { return cursor_.at(stop, 1); };
    Body body;
    while (!cursor_.at(Kind::open_tag) || std::ranges::none_of(stops, is_next)) {
      if (cursor_.at(Kind::end)) throw cursor_.unexpected(in_quotes(*std::rbegin(stops)));
      body.push_back(statement());
    }
    cursor_.next();
    in_loop_ = was_in_loop;
    return body;
  }

  If if_statement() {
    If statement;
    const bool was_in_branch = parser_.set_in_branch(true);
    do {
      statement.branches.push_back({cursor_.line(), parser_.unconditional_expressions(),
                                    body_until({"elif", "else", "endif"}, in_loop_)});
    } while (cursor_.accept("elif"));
    if (cursor_.accept("else")) statement.otherwise = body_until({"endif"}, in_loop_);
    cursor_.expect("endif");
    parser_.set_in_branch(was_in_branch);
    return statement;
  }

  For for_statement() {
    For statement{.target = parser_.target()};
    cursor_.expect("in");
    statement.items = parser_.unconditional_expressions();
    if (cursor_.accept("if")) statement.condition = parser_.expression();
    if (cursor_.at("recursive")) throw unsupported("loop modifier", cursor_.next().text);
    statement.body = body_until({"else", "endfor"}, true);
    if (cursor_.accept("else")) statement.otherwise = body_until({"endfor"}, in_loop_);
    cursor_.expect("endfor");
    return statement;
  }

  Set set_statement() {
    Set statement{.target = parser_.target()};
    statement.value = cursor_.accept("=") ? parser_.expressions() : filtered_block(empty_block(), "endset");
    return statement;
  }

  Macro macro_statement() {
    Macro macro{.name = bound_name()};
    cursor_.expect("(");
    while (!cursor_.accept(")")) {
      if (!macro.parameters.empty()) cursor_.expect(",");
      macro.parameters.push_back({.name = bound_name()});
      if (cursor_.accept("=")) macro.parameters.back().fallback = parser_.expression();
    }
    macro.body = body_until({"endmacro"}, false);
    cursor_.expect("endmacro");
    return macro;
  }

  SymbolId bound_name() {
    const SymbolId symbol = names_.symbol_of(cursor_.expect_name());
    names_.record_binding(symbol);
    return symbol;
  }

  static Expression empty_block() { return {.kind = Expression::Kind::block}; }

  /// Adds any more filters to `whole`, then reads the body of the block that is innermost in it.
  Expression filtered_block(Expression whole, std::string_view end_tag) {
    for (LexemeCursor::NestingGuard nesting(cursor_); cursor_.accept("|"); nesting.deepen())
      whole = parser_.filter(std::move(whole));
    Expression* block = &whole;
    while (block->kind != Expression::Kind::block) block = &block->operands.front();
    block->body = body_until({end_tag}, false);
    cursor_.expect(end_tag);
    return whole;
  }

  LexemeCursor cursor_;
  SymbolTable names_;
  ExpressionParser parser_{cursor_, names_};
  bool in_loop_ = false;
};

}  // namespace

std::unique_ptr<const Program> parse(std::string_view source) {
  if (source.size() > limits::template_source_bytes) {
    throw Error::invalid(fmt::format("the template is longer than {} bytes", limits::template_source_bytes));
  }
  if (!is_valid_utf8(source)) throw Error::invalid("the template is not valid UTF-8");
  auto program = std::make_unique<Program>();
  program->lexemes = lex(source);
  program->body = StatementParser(*program).run();
  return program;
}

}  // namespace reprise::jinja

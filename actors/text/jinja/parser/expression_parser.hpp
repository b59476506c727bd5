#pragma once

#include <utility>

#include "actors/text/jinja/parser/cursor.hpp"
#include "actors/text/jinja/symbol_table.hpp"

namespace reprise::jinja {

/// A recursive-descent parser of expressions, with Jinja's precedence.
class ExpressionParser {
 public:
  ExpressionParser(LexemeCursor& cursor, SymbolTable& names) : cursor_(cursor), names_(names) {}

  Expression expression();
  /// One expression, or a tuple without brackets.
  Expression expressions() { return one_or_tuple(&ExpressionParser::expression); }
  /// The same, but it leaves an `if` for the statement to read.
  Expression unconditional_expressions() { return one_or_tuple(&ExpressionParser::disjunction); }
  /// What `for` or `set` assigns to.
  Expression target();
  /// `subject` through the filter that is named next.
  Expression filter(Expression subject);
  /// Says whether what follows is inside an `if` statement, and returns whether it was.
  bool set_in_branch(bool in_branch) { return std::exchange(in_branch_, in_branch); }

 private:
  using Rule = Expression (ExpressionParser::*)();
  struct Spelling {
    std::string_view word;
    Operator operation;
  };

  Expression one_or_tuple(Rule item);
  Expression logical(Expression::Kind kind, std::string_view word, Rule operand);
  Expression chain(Expression::Kind kind, std::initializer_list<Spelling> spellings, Rule operand);
  /// Reads items up to and including `closer`. A trailing comma is allowed.
  void comma_separated(std::string_view closer, const auto& read_item);

  // From the loosest binding to the tightest.
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression power();
  Expression filtered();
  Expression signed_operand();
  Expression with_postfixes();
  Expression primary();

  Expression bracketed();
  Expression named();
  Expression member(Expression owner);
  Expression subscript(Expression owner);
  Expression function_call(Expression function);
  Expression test(Expression subject);
  Expression builtin_call(const Builtin& builtin, Expression subject);
  void read_arguments(Expression& call);

  LexemeCursor& cursor_;
  SymbolTable& names_;
  bool in_branch_ = false;
};

}  // namespace reprise::jinja

#include "actors/text/jinja/parser/expression_parser.hpp"

#include <charconv>

namespace reprise::jinja {

namespace {

using ExpressionKind = Expression::Kind;

Expression node(ExpressionKind kind, std::same_as<Expression> auto... operands) {
  Expression made{.kind = kind};
  (made.operands.push_back(std::move(operands)), ...);
  return made;
}

Expression literal(Value value) {
  return {.literal = value};
}

template <class Number>
Number literal_number(std::string_view digits) {
  Number number{};
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number);
  if (failure != std::errc{} || end != digits.end()) throw unsupported("number", digits);
  return number;
}

void record_bindings(SymbolTable& names, const Expression& target) {
  if (target.kind == ExpressionKind::variable) return names.record_binding(target.symbol);
  if (target.kind == ExpressionKind::attribute && target.operands.front().kind == ExpressionKind::variable)
    return;
  if (target.kind != ExpressionKind::tuple)
    throw Error::invalid("only a variable or a namespace's attribute can be assigned to");
  for (const Expression& part : target.operands) record_bindings(names, part);
}

/// `map`, `select` and similar filters take the name of another filter or test.
void check_builtin_named_by(const Expression& call) {
  const std::string_view name = call.builtin->name;
  const bool takes_test = name.starts_with("select") || name.starts_with("reject");
  const size_t index = name.ends_with("attr") ? 2 : 1;
  const size_t positional_end = call.operands.size() - call.keywords.size();
  if ((!takes_test && name != "map") || index >= positional_end) return;
  const Expression& argument = call.operands[index];
  if (argument.kind != ExpressionKind::literal) return;
  const std::string_view inner = argument.literal.as_text().bytes();
  (takes_test ? test_named(inner) : filter_named(inner)).check(positional_end - index - 1, call.keywords);
}

}  // namespace

void ExpressionParser::comma_separated(std::string_view closer, const auto& read_item) {
  while (!cursor_.at(closer)) {
    read_item();
    if (!cursor_.accept(",")) break;
  }
  cursor_.expect(closer);
}

Expression ExpressionParser::one_or_tuple(Rule item) {
  Expression first = (this->*item)();
  if (!cursor_.at(",")) return first;
  Expression tuple = node(ExpressionKind::tuple, std::move(first));
  while (cursor_.accept(",") && !cursor_.at(")") && !cursor_.at(Lexeme::Kind::close_tag) &&
         !cursor_.at(Lexeme::Kind::close_print)) {
    tuple.operands.push_back((this->*item)());
  }
  return tuple;
}

Expression ExpressionParser::logical(ExpressionKind kind, std::string_view word, Rule operand) {
  Expression first = (this->*operand)();
  if (!cursor_.at(word)) return first;
  Expression whole = node(kind, std::move(first));
  while (cursor_.accept(word)) whole.operands.push_back((this->*operand)());
  return whole;
}

Expression ExpressionParser::chain(ExpressionKind kind, std::initializer_list<Spelling> spellings,
                                   Rule operand) {
  Expression whole = node(kind, (this->*operand)());
  while (true) {
    const auto* spelling =
        std::ranges::find_if(spellings, [&](const Spelling& one) { return cursor_.at(one.word); });
    if (spelling == spellings.end()) break;
    cursor_.next();
    if (spelling->operation == Operator::not_in) cursor_.expect("in");
    whole.operators.push_back(spelling->operation);
    whole.operands.push_back((this->*operand)());
  }
  return std::move(whole.operators.empty() ? whole.operands.front() : whole);
}

Expression ExpressionParser::target() {
  Expression target = one_or_tuple(&ExpressionParser::with_postfixes);
  record_bindings(names_, target);
  return target;
}

Expression ExpressionParser::expression() {
  LexemeCursor::NestingGuard nesting(cursor_);
  Expression value = disjunction();
  while (cursor_.accept("if")) {
    nesting.deepen();
    Expression condition = disjunction();
    Expression otherwise = cursor_.accept("else") ? expression() : literal(Undefined{});
    value = node(ExpressionKind::conditional, std::move(value), std::move(condition), std::move(otherwise));
  }
  return value;
}

Expression ExpressionParser::disjunction() {
  return logical(ExpressionKind::logical_or, "or", &ExpressionParser::conjunction);
}

Expression ExpressionParser::conjunction() {
  return logical(ExpressionKind::logical_and, "and", &ExpressionParser::negation);
}

Expression ExpressionParser::negation() {
  if (!cursor_.accept("not")) return comparison();
  LexemeCursor::NestingGuard nesting(cursor_);
  nesting.deepen();
  return node(ExpressionKind::logical_not, negation());
}

Expression ExpressionParser::comparison() {
  return chain(ExpressionKind::comparison,
               {{"==", Operator::equal},
                {"!=", Operator::not_equal},
                {"<", Operator::less},
                {"<=", Operator::less_or_equal},
                {">", Operator::greater},
                {">=", Operator::greater_or_equal},
                {"in", Operator::in},
                {"not", Operator::not_in}},
               &ExpressionParser::sum);
}

Expression ExpressionParser::sum() {
  return chain(ExpressionKind::arithmetic, {{"+", Operator::add}, {"-", Operator::subtract}},
               &ExpressionParser::concatenation);
}

Expression ExpressionParser::concatenation() {
  return chain(ExpressionKind::arithmetic, {{"~", Operator::concatenate}}, &ExpressionParser::product);
}

Expression ExpressionParser::product() {
  return chain(ExpressionKind::arithmetic,
               {{"*", Operator::multiply},
                {"/", Operator::divide},
                {"//", Operator::floor_divide},
                {"%", Operator::modulo}},
               &ExpressionParser::power);
}

Expression ExpressionParser::power() {
  return chain(ExpressionKind::arithmetic, {{"**", Operator::power}}, &ExpressionParser::filtered);
}

Expression ExpressionParser::filtered() {
  LexemeCursor::NestingGuard nesting(cursor_);
  Expression value = signed_operand();
  while (cursor_.at("|") || cursor_.at("is")) {
    nesting.deepen();
    value = cursor_.next().text == "|" ? filter(std::move(value)) : test(std::move(value));
  }
  return value;
}

Expression ExpressionParser::signed_operand() {
  if (!cursor_.at("-") && !cursor_.at("+")) return with_postfixes();
  LexemeCursor::NestingGuard nesting(cursor_);
  nesting.deepen();
  return cursor_.next().text == "-" ? node(ExpressionKind::negative, signed_operand()) : signed_operand();
}

Expression ExpressionParser::with_postfixes() {
  LexemeCursor::NestingGuard nesting(cursor_);
  nesting.deepen();
  for (Expression value = primary();; nesting.deepen()) {
    if (cursor_.accept(".")) {
      value = member(std::move(value));
    } else if (cursor_.accept("[")) {
      value = subscript(std::move(value));
    } else if (cursor_.at("(")) {
      value = function_call(std::move(value));
    } else {
      return value;
    }
  }
}

Expression ExpressionParser::primary() {
  if (cursor_.at(Lexeme::Kind::name)) return named();
  if (cursor_.at(Lexeme::Kind::integer)) return literal(literal_number<int64_t>(cursor_.next().text));
  if (cursor_.at(Lexeme::Kind::real)) return literal(Real{literal_number<double>(cursor_.next().text)});
  if (!cursor_.at(Lexeme::Kind::string)) return bracketed();
  std::string& text = cursor_.next().text;
  while (cursor_.at(Lexeme::Kind::string)) text += cursor_.next().text;
  return literal(Text(text));
}

Expression ExpressionParser::bracketed() {
  if (cursor_.accept("(")) {
    Expression inner = cursor_.at(")") ? node(ExpressionKind::tuple) : expressions();
    cursor_.expect(")");
    return inner;
  }
  if (cursor_.accept("[")) {
    Expression list = node(ExpressionKind::list);
    comma_separated("]", [&] { list.operands.push_back(expression()); });
    return list;
  }
  if (!cursor_.accept("{")) throw cursor_.unexpected("an expression");
  Expression dict = node(ExpressionKind::dict);
  comma_separated("}", [&] {
    dict.operands.push_back(expression());
    cursor_.expect(":");
    dict.operands.push_back(expression());
  });
  return dict;
}

Expression ExpressionParser::named() {
  const std::string_view name = cursor_.expect_name();
  if (name == "true" || name == "True") return literal(true);
  if (name == "false" || name == "False") return literal(false);
  if (name == "none" || name == "None") return literal(None{});
  if (name == "varargs" || name == "kwargs") throw unsupported("variable", name);
  return {.kind = ExpressionKind::variable, .symbol = names_.symbol_of(name)};
}

Expression ExpressionParser::member(Expression owner) {
  if (cursor_.at(Lexeme::Kind::integer)) return node(ExpressionKind::item, std::move(owner), primary());
  const std::string_view name = cursor_.expect_name();
  if (cursor_.at("(")) return builtin_call(method_named(name), std::move(owner));
  Expression attribute = node(ExpressionKind::attribute, std::move(owner));
  attribute.literal = Text(name);
  return attribute;
}

Expression ExpressionParser::subscript(Expression owner) {
  const auto bound = [&] { return cursor_.at(":") || cursor_.at("]") ? literal(None{}) : expression(); };
  Expression whole =
      node(ExpressionKind::item, std::move(owner), cursor_.at(":") ? literal(None{}) : expression());
  if (cursor_.accept(":")) {
    whole.kind = ExpressionKind::slice;
    whole.operands.push_back(bound());
    whole.operands.push_back(cursor_.accept(":") ? bound() : literal(None{}));
  }
  cursor_.expect("]");
  return whole;
}

Expression ExpressionParser::function_call(Expression function) {
  if (function.kind != ExpressionKind::variable)
    throw Error::invalid("a call is supported only by the function's name");
  const size_t line = cursor_.line();
  Expression call = node(ExpressionKind::call, std::move(function));
  read_arguments(call);
  names_.record_call(call, line);
  return call;
}

Expression ExpressionParser::filter(Expression subject) {
  const std::string_view name = cursor_.expect_name();
  if (in_branch_ && is_foreign_filter(name)) {
    Expression call = builtin_call(foreign_filter(), std::move(subject));
    call.operands.insert(call.operands.begin() + 1, literal(Text(name)));
    return call;
  }
  Expression call = builtin_call(filter_named(name), std::move(subject));
  check_builtin_named_by(call);
  return call;
}

Expression ExpressionParser::test(Expression subject) {
  const bool is_negated = cursor_.accept("not");
  const Builtin& builtin = test_named(cursor_.expect_name());
  // A test's one argument needs no brackets, as in `index is divisibleby 2`.
  const bool has_bare_argument = !cursor_.at("(") && !builtin.parameters.front().empty();
  Expression call = builtin_call(builtin, std::move(subject));
  if (has_bare_argument) call.operands.push_back(with_postfixes());
  return is_negated ? node(ExpressionKind::logical_not, std::move(call)) : std::move(call);
}

Expression ExpressionParser::builtin_call(const Builtin& builtin, Expression subject) {
  Expression call = node(ExpressionKind::builtin, std::move(subject));
  call.builtin = &builtin;
  if (cursor_.at("(")) read_arguments(call);
  builtin.check(call.operands.size() - 1 - call.keywords.size(), call.keywords);
  return call;
}

void ExpressionParser::read_arguments(Expression& call) {
  cursor_.expect("(");
  comma_separated(")", [&] {
    if (cursor_.at("*") || cursor_.at("**")) throw unsupported("argument prefix", cursor_.next().text);
    if (cursor_.at("=", 1)) {
      call.keywords.push_back(cursor_.expect_name());
      cursor_.next();
    } else if (!call.keywords.empty()) {
      throw cursor_.unexpected("an argument with a name");
    }
    call.operands.push_back(expression());
  });
}

}  // namespace reprise::jinja

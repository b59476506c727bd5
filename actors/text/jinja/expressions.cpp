#include <fmt/format.h>

#include "actors/text/jinja/access.hpp"
#include "actors/text/jinja/interpreter.hpp"

namespace reprise::jinja {

Value Interpreter::evaluate(const Expression& expression) {
  using Kind = Expression::Kind;
  const Arena::DepthGuard depth_guard(arena_);
  const auto& operands = expression.operands;
  switch (expression.kind) {
    case Kind::literal:
      return expression.literal;
    case Kind::variable:
      return scopes_.find(expression.symbol);
    case Kind::list:
      return evaluate_list(expression, List::Kind::list);
    case Kind::tuple:
      return evaluate_list(expression, List::Kind::tuple);
    case Kind::dict:
      return evaluate_dict(expression);
    case Kind::attribute:
      return attribute_of(evaluate(operands[0]), expression.literal.as_text().bytes());
    case Kind::item: {
      const Value owner = evaluate(operands[0]);
      return item_of(arena_, owner, evaluate(operands[1]));
    }
    case Kind::slice:
      return evaluate_slice(expression);
    case Kind::builtin:
    case Kind::call:
      return evaluate_call(expression);
    case Kind::negative:
      return negate(evaluate(operands[0]));
    case Kind::logical_not:
      return !evaluate(operands[0]).is_true();
    case Kind::logical_and:
      return evaluate_logical(expression, false);
    case Kind::logical_or:
      return evaluate_logical(expression, true);
    case Kind::arithmetic:
      return evaluate_arithmetic(expression);
    case Kind::comparison:
      return evaluate_comparison(expression);
    case Kind::conditional:
      return evaluate(evaluate(operands[1]).is_true() ? operands[0] : operands[2]);
    case Kind::block: {
      const Scopes::Guard scope(scopes_);
      return capture(expression.body);
    }
  }
  std::unreachable();
}

Value Interpreter::evaluate_list(const Expression& list, List::Kind kind) {
  List items{.kind = kind};
  for (const Expression& operand : list.operands) arena_.append(items, evaluate(operand));
  return items;
}

Value Interpreter::evaluate_dict(const Expression& dict) {
  Dict& members = arena_.new_dict();
  for (size_t index = 0; index < dict.operands.size(); index += 2) {
    const Value key = evaluate(dict.operands[index]);
    members.set(arena_, key, evaluate(dict.operands[index + 1]));
  }
  return &members;
}

Value Interpreter::evaluate_slice(const Expression& slice) {
  const Value owner = evaluate(slice.operands[0]);
  const auto bound = [&](size_t index) {
    const Value value = evaluate(slice.operands[index]);
    return value.is<None>() ? std::nullopt : std::optional(value.as_integer());
  };
  return slice_of(arena_, owner, {bound(1), bound(2), bound(3)});
}

Value Interpreter::evaluate_logical(const Expression& chain, bool stop_at) {
  Value last;
  for (const Expression& operand : chain.operands) {
    last = evaluate(operand);
    if (last.is_true() == stop_at) break;
  }
  return last;
}

Value Interpreter::evaluate_arithmetic(const Expression& chain) {
  Value result = evaluate(chain.operands.front());
  for (size_t index = 1; const Operator operation : chain.operators) {
    result = operate(arena_, operation, result, evaluate(chain.operands[index++]));
  }
  return result;
}

Value Interpreter::evaluate_comparison(const Expression& chain) {
  Value left = evaluate(chain.operands.front());
  for (size_t index = 1; const Operator operation : chain.operators) {
    const Value right = evaluate(chain.operands[index++]);
    if (!operate(arena_, operation, left, right).is_true()) return false;
    left = right;
  }
  return true;
}

Value Interpreter::evaluate_call(const Expression& call) {
  const Value first = evaluate(call.operands.front());
  std::vector<Value> values;
  values.reserve(call.operands.size() - 1);
  for (const Expression& operand : std::span(call.operands).subspan(1)) values.push_back(evaluate(operand));
  const Arguments arguments{.positional = std::span(values).first(values.size() - call.keywords.size()),
                            .keywords = call.keywords,
                            .keyword_values = std::span(values).last(call.keywords.size())};
  if (call.builtin != nullptr) return (*call.builtin)(arena_, first, arguments);

  const auto* function = first.get_if<Function>();
  if (function == nullptr) throw first.wrong_type("a function");
  if (function->macro != nullptr) return call_macro(*function, arguments);
  if (function->builtin == nullptr) throw Error::invalid("a method can be called only on its owner");
  function->builtin->check(arguments.positional.size(), arguments.keywords);
  return (*function->builtin)(arena_, Undefined{}, arguments);
}

Value Interpreter::call_macro(const Function& function, const Arguments& arguments) {
  const Macro& macro = *function.macro;
  const Scopes::Guard scope(scopes_, function.scope_id);
  size_t used = 0;
  for (size_t index = 0; const auto& [symbol, fallback] : macro.parameters) {
    arena_.spend(1 + arguments.keywords.size());
    const std::string_view name = program_.names[symbol];
    const Value* given =
        index < arguments.positional.size() ? &arguments.positional[index++] : arguments.keyword(name);
    if (given != nullptr) {
      scopes_.set(symbol, *given);
      ++used;
    } else {
      scopes_.set(symbol, fallback ? evaluate(*fallback) : Undefined{name});
    }
  }
  if (used != arguments.positional.size() + arguments.keywords.size()) {
    throw Error::invalid(fmt::format("the macro {} is given an argument that it does not take",
                                     in_quotes(program_.names[macro.name])));
  }
  return capture(macro.body);
}

}  // namespace reprise::jinja

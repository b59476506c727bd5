#include <fmt/format.h>

#include "actors/text/jinja/access.hpp"
#include "actors/text/jinja/interpreter.hpp"
#include "actors/text/jinja/printing.hpp"

namespace reprise::jinja {

namespace {

std::vector<Value> globals_for(const Program& program, const Dict& variables) {
  std::vector<Value> globals;
  globals.reserve(program.names.size());
  for (const std::string_view name : program.names) {
    if (const Builtin* builtin = find_builtin(global_functions(), name)) {
      globals.emplace_back(Function{.builtin = builtin});
    } else {
      const Value* given = variables.find(name);
      globals.push_back(given != nullptr ? *given : Undefined{name});
    }
  }
  return globals;
}

}  // namespace

Interpreter::Interpreter(const Program& program, Arena& arena, const Dict& variables)
    : program_(program), arena_(arena), scopes_(arena, globals_for(program, variables)) {}

void Interpreter::run(TextBuilder& output) {
  try {
    execute(program_.body, output);
  } catch (const Error& error) {
    throw at_line(line_, error);
  }
}

ControlFlow Interpreter::execute(const Body& body, TextBuilder& output) {
  const Arena::DepthGuard depth_guard(arena_);
  arena_.spend(body.size());
  for (const Statement& statement : body) {
    line_ = statement.line;
    const ControlFlow flow =
        std::visit([&](const auto& action) { return execute(action, output); }, statement.action);
    if (flow != ControlFlow::normal) return flow;
  }
  return ControlFlow::normal;
}

ControlFlow Interpreter::execute(const Print& print, TextBuilder& output) {
  const auto is_add = [](Operator operation) { return operation == Operator::add; };
  if (print.value.kind == Expression::Kind::arithmetic &&
      std::ranges::all_of(print.value.operators, is_add)) {
    print_sum(print.value, output);
  } else {
    output.append(to_text(arena_, evaluate(print.value)));
  }
  return ControlFlow::normal;
}

// Most of a prompt is printed as `{{ '<start>' + content + '<end>' }}`. This copies such content only once.
void Interpreter::print_sum(const Expression& sum, TextBuilder& output) {
  const size_t first = terms_.size();
  for (const Expression& operand : sum.operands) terms_.push_back(evaluate(operand));
  const auto terms = std::span(terms_).subspan(first);
  if (std::ranges::all_of(terms,
                          [](const Value& term) { return term.is<Text>() && !term.as_text().is_markup(); })) {
    for (const Value& term : terms) output.append(term.as_text());
  } else {
    Value total = terms.front();
    for (const Value& term : terms.subspan(1)) total = operate(arena_, Operator::add, total, term);
    output.append(to_text(arena_, total));
  }
  terms_.resize(first);
}

ControlFlow Interpreter::execute(const If& choice, TextBuilder& output) {
  for (const If::Branch& branch : choice.branches) {
    line_ = branch.line;
    if (evaluate(branch.condition).is_true()) return execute(branch.body, output);
  }
  return execute(choice.otherwise, output);
}

std::span<const Value> Interpreter::items_for(const For& loop) {
  const auto items = items_of(arena_, evaluate(loop.items));
  if (!loop.condition) return items;
  List kept;
  for (const Value& item : items) {
    const Scopes::Guard scope(scopes_);
    assign(loop.target, item);
    if (evaluate(*loop.condition).is_true()) arena_.append(kept, item);
  }
  return kept.items;
}

ControlFlow Interpreter::execute(const For& loop, TextBuilder& output) {
  Loop& state = arena_.new_loop(items_for(loop));
  // Jinja runs `else` unless some iteration reached the end of the body.
  bool finished_an_iteration = false;
  for (size_t index = 0; index < state.items.size(); ++index) {
    state.index = index;
    const Scopes::Guard scope(scopes_);
    assign(loop.target, state.items[index]);
    scopes_.set(Program::loop_symbol, &state);
    const ControlFlow flow = execute(loop.body, output);
    if (flow == ControlFlow::break_loop) break;
    if (flow == ControlFlow::normal) finished_an_iteration = true;
  }
  if (finished_an_iteration) return ControlFlow::normal;
  const Scopes::Guard scope(scopes_);
  return execute(loop.otherwise, output);
}

ControlFlow Interpreter::execute(const Set& set, TextBuilder& /*output*/) {
  assign(set.target, evaluate(set.value));
  return ControlFlow::normal;
}

ControlFlow Interpreter::execute(const Macro& macro, TextBuilder& /*output*/) {
  scopes_.set(macro.name, Function{.macro = &macro, .scope_id = scopes_.current_id()});
  return ControlFlow::normal;
}

void Interpreter::assign(const Expression& target, const Value& value) {
  if (target.kind == Expression::Kind::variable) return scopes_.set(target.symbol, value);
  if (target.kind == Expression::Kind::attribute) {
    const Value owner = evaluate(target.operands.front());
    if (!owner.is<Namespace>()) throw owner.wrong_type("a namespace to assign to");
    return owner.get_if<Namespace>()->attributes->set(arena_, target.literal, value);
  }
  const auto parts = items_of(arena_, value);
  if (parts.size() != target.operands.size()) {
    throw Error::invalid(fmt::format("cannot unpack {} items into {}", parts.size(), target.operands.size()));
  }
  arena_.spend(parts.size());
  for (size_t index = 0; index < parts.size(); ++index) assign(target.operands[index], parts[index]);
}

Text Interpreter::capture(const Body& body) {
  const size_t line = line_;
  TextBuilder output(arena_);
  execute(body, output);
  line_ = line;
  return output.finish();
}

}  // namespace reprise::jinja

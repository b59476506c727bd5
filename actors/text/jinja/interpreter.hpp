#pragma once

#include "actors/text/jinja/scopes.hpp"

namespace reprise::jinja {

/// A tree-walking interpreter for one render, implemented in statements.cpp and expressions.cpp.
class Interpreter {
 public:
  Interpreter(const Program& program, Arena& arena, const Dict& variables);

  /// An `Error` from it gives the line of the statement that failed.
  void run(TextBuilder& output);

 private:
  ControlFlow execute(const Body& body, TextBuilder& output);
  ControlFlow execute(const Print& print, TextBuilder& output);
  ControlFlow execute(const If& choice, TextBuilder& output);
  ControlFlow execute(const For& loop, TextBuilder& output);
  ControlFlow execute(const Set& set, TextBuilder& output);
  ControlFlow execute(const Macro& macro, TextBuilder& output);
  static ControlFlow execute(ControlFlow jump, TextBuilder& /*output*/) { return jump; }

  void print_sum(const Expression& sum, TextBuilder& output);
  std::span<const Value> items_for(const For& loop);
  void assign(const Expression& target, const Value& value);
  Text capture(const Body& body);

  Value evaluate(const Expression& expression);
  Value evaluate_list(const Expression& list, List::Kind kind);
  Value evaluate_dict(const Expression& dict);
  Value evaluate_slice(const Expression& slice);
  Value evaluate_logical(const Expression& chain, bool stop_at);
  Value evaluate_arithmetic(const Expression& chain);
  Value evaluate_comparison(const Expression& chain);
  Value evaluate_call(const Expression& call);
  Value call_macro(const Function& function, const Arguments& arguments);

  const Program& program_;
  Arena& arena_;
  Scopes scopes_;
  /// The terms of the sums that are being printed.
  std::vector<Value> terms_;
  size_t line_ = 1;
};

}  // namespace reprise::jinja

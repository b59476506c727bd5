// Jinja's tests: the words that follow `is`.

#include "actors/text/jinja/builtins/builtins.hpp"
#include "actors/text/jinja/operators.hpp"

namespace reprise::jinja {

namespace {

template <class... Alternatives>
Value test_type(const BuiltinCall& call) {
  return (call.subject.is<Alternatives>() || ...);
}

template <bool wanted>
Value test_boolean(const BuiltinCall& call) {
  return call.subject.is<bool>() && call.subject.is_true() == wanted;
}

template <Operator operation>
Value test_relation(const BuiltinCall& call) {
  return operate(call.arena, operation, call.subject, call.at("other"));
}

bool leaves_remainder(const BuiltinCall& call, const Value& divisor, int64_t remainder) {
  return equal(call.arena, operate(call.arena, Operator::modulo, call.subject, divisor), remainder);
}

/// Templates ask this of `true`, `false` and `none`, for which identity is equality of type and value.
Value test_sameas(const BuiltinCall& call) {
  const Value& other = call.at("other");
  return call.subject.type_name() == other.type_name() && equal(call.arena, call.subject, other);
}

}  // namespace

std::span<const Builtin> predicates() {
  // Jinja's undefined value can be called, measured and looped over, so it passes those tests.
  static constexpr auto table = std::to_array<Builtin>({
      {"defined", [](const BuiltinCall& call) -> Value { return !call.subject.is<Undefined>(); }},
      {"undefined", test_type<Undefined>},
      {"none", test_type<None>},
      {"boolean", test_type<bool>},
      {"integer", test_type<int64_t>},
      {"float", test_type<Real>},
      {"number", test_type<bool, int64_t, Real>},
      {"string", test_type<Text>},
      {"mapping", test_type<const Dict*>},
      {"sequence", test_type<Undefined, Text, List, const Dict*>},
      {"iterable", test_type<Undefined, Text, List, const Dict*, const Loop*>},
      {"callable", test_type<Undefined, Function, const Loop*>},
      {"true", test_boolean<true>},
      {"false", test_boolean<false>},
      {"odd", [](const BuiltinCall& call) -> Value { return leaves_remainder(call, int64_t{2}, 1); }},
      {"even", [](const BuiltinCall& call) -> Value { return leaves_remainder(call, int64_t{2}, 0); }},
      {"divisibleby",
       [](const BuiltinCall& call) -> Value { return leaves_remainder(call, call.at("num"), 0); },
       {"num"}},
      {"sameas", test_sameas, {"other"}},
      {"in", test_relation<Operator::in>, {"other"}},
      {"==", test_relation<Operator::equal>, {"other"}},
      {"eq", test_relation<Operator::equal>, {"other"}},
      {"equalto", test_relation<Operator::equal>, {"other"}},
      {"!=", test_relation<Operator::not_equal>, {"other"}},
      {"ne", test_relation<Operator::not_equal>, {"other"}},
      {"<", test_relation<Operator::less>, {"other"}},
      {"lt", test_relation<Operator::less>, {"other"}},
      {"lessthan", test_relation<Operator::less>, {"other"}},
      {"<=", test_relation<Operator::less_or_equal>, {"other"}},
      {"le", test_relation<Operator::less_or_equal>, {"other"}},
      {">", test_relation<Operator::greater>, {"other"}},
      {"gt", test_relation<Operator::greater>, {"other"}},
      {"greaterthan", test_relation<Operator::greater>, {"other"}},
      {">=", test_relation<Operator::greater_or_equal>, {"other"}},
      {"ge", test_relation<Operator::greater_or_equal>, {"other"}},
  });
  return table;
}

}  // namespace reprise::jinja

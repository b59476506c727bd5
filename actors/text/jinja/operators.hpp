#pragma once

#include <compare>

#include "actors/text/jinja/arena.hpp"

/// Python's operators. Integers have 64 bits, and overflow is an error.
namespace reprise::jinja {

enum class Operator {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  /// Jinja's `~`.
  concatenate,
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  in,
  not_in,
};

Value operate(Arena& arena, Operator operation, const Value& left, const Value& right);
Value negate(const Value& number);
bool equal(Arena& arena, const Value& left, const Value& right);
std::partial_ordering compare(Arena& arena, const Value& left, const Value& right);

}  // namespace reprise::jinja

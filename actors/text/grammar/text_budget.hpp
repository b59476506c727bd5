#pragma once

#include <fmt/format.h>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::grammar {

/// Bounds the work of compiling one call's patterns and text grammars, including the attempts that are given
/// up. A step is an item of an expression, an edge of a graph, or a range of a character set.
class TextBudget {
 public:
  /// Throws an `Error` once the steps have run out.
  void spend(size_t steps) {
    spent_ += steps;
    if (spent_ > limits::schema_steps)
      throw Error::invalid(fmt::format("it is too complex: it takes over {} steps", limits::schema_steps));
  }

 private:
  size_t spent_ = 0;
};

}  // namespace reprise::grammar

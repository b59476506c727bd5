#pragma once

#include <fmt/format.h>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::validation {

/// Counts the work of checking one document, so that whether it can be checked does not depend on a clock.
class StepBudget {
 public:
  static constexpr size_t bytes_per_step = 16;
  /// What it costs to keep a node or a result, which bounds memory too.
  static constexpr size_t steps_to_store = 16;

  bool try_spend(size_t steps) {
    spent_ += steps;
    return spent_ <= limits::validation_steps;
  }

  /// Throws an `Error` once the budget is spent.
  void spend(size_t steps) {
    if (!try_spend(steps))
      throw Error::invalid(fmt::format("it takes more than {} steps", limits::validation_steps));
  }

 private:
  size_t spent_ = 0;
};

}  // namespace reprise::validation

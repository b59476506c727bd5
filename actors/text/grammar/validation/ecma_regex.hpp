#pragma once

#include <memory>
#include <string_view>

#include "actors/text/grammar/validation/step_budget.hpp"

struct pcre2_real_code_8;

namespace reprise::validation {

/// A pattern in ECMAScript's syntax, which JSON Schema uses, run by PCRE2.
class EcmaRegex {
 public:
  /// Throws an `Error` if PCRE2 cannot read the pattern.
  explicit EcmaRegex(std::string_view pattern);

  /// Whether it matches anywhere in `text`, which must be valid UTF-8. Backtracking counts against `budget`.
  bool search(std::string_view text, StepBudget& budget) const;

  /// What it cost to make.
  size_t compile_steps() const { return compile_steps_; }

 private:
  std::shared_ptr<const pcre2_real_code_8> code_;
  size_t compile_steps_ = 0;
  /// How many bytes one item may read before it fails, as `a{500}` and a back reference can.
  size_t item_reach_ = 0;
  /// The steps for each item or run of bytes. A long character class is searched for each character.
  size_t step_weight_ = 1;
};

}  // namespace reprise::validation

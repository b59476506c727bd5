#pragma once

#include "actors/text/grammar/validation/evaluator.hpp"

namespace reprise::validation {

struct KeywordKind {
  std::string_view name;
  /// Takes the keyword's value, whose parent is its schema. Throws an `Error` if it is malformed.
  Check (*compile)(const JsonNode& value, Evaluator& evaluator);
  /// Whether a check reads all that the keyword's value contains, not only its children.
  bool reads_deeply = false;
};

/// The keywords that Valijson checks. The cheap ones, which rule out most branches of a union, come first.
std::span<const KeywordKind> library_keywords();

/// The keywords that Valijson lacks, or checks with doubles, with `std::regex` or in quadratic time.
std::span<const KeywordKind> added_keywords();

/// For `unevaluatedItems` and `unevaluatedProperties`.
Check compile_unevaluated(const JsonNode& value, Evaluator& evaluator);

}  // namespace reprise::validation

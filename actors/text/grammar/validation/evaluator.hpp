#pragma once

#include <deque>
#include <functional>

#include "actors/text/grammar/validation/ecma_regex.hpp"
#include "actors/text/grammar/validation/references.hpp"

namespace reprise::validation {

struct Violation {
  /// Null if the schema is `false`.
  const JsonNode* keyword = nullptr;
  const JsonNode* place = nullptr;
};

/// Whether a value satisfies one keyword.
using Check = std::function<bool(const JsonNode& instance)>;

/// Runs the keywords of each subschema that a document reaches. They come back here for their own subschemas,
/// which is how steps and depth are bounded, and how a violation gets its keyword and its place.
class Evaluator {
 public:
  Evaluator(const JsonNode& root, StepBudget& budget) : budget_(budget), references_(root, budget) {}

  std::optional<Violation> evaluate(const JsonNode& schema, const JsonNode& instance);
  /// The same, computed once for each pair. References would otherwise make the work exponential.
  std::optional<Violation> evaluate_once(const JsonNode& schema, const JsonNode& instance);
  /// Whether there is no violation. If there is one, it may be reported in place of the running keyword.
  bool passes(const std::optional<Violation>& outcome);

  /// Whether the pattern, which must be a text of the schema, matches anywhere in `text`.
  bool matches(std::string_view pattern, std::string_view text);
  /// Whether any of the schema's `patternProperties` applies to the member.
  bool has_pattern_for(const JsonNode& schema, const JsonNode& member);
  /// A member's key, as a string to validate.
  const JsonNode& key_of(const JsonNode& member);

  StepBudget& budget() { return budget_; }
  References& references() { return references_; }

 private:
  struct Keyword {
    const JsonNode* source = nullptr;
    Check check;
    size_t steps = 0;
  };

  const std::vector<Keyword>& keywords_of(const JsonNode& schema);
  std::optional<Violation> run(const Keyword& keyword, const JsonNode& instance);

  StepBudget& budget_;
  References references_;
  std::unordered_map<const JsonNode*, std::vector<Keyword>> keywords_;
  std::map<std::pair<const JsonNode*, const JsonNode*>, std::optional<Violation>> outcomes_;
  /// By the address of the pattern's text.
  std::unordered_map<const char*, EcmaRegex> patterns_;
  std::deque<JsonNode> keys_;
  /// What the subschemas of the running keywords have violated, innermost last.
  std::vector<Violation> causes_;
  size_t depth_ = 0;
};

}  // namespace reprise::validation

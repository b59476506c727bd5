#include "actors/text/grammar/schema_validator.hpp"

#include <fmt/format.h>

#include "actors/text/grammar/validation/evaluator.hpp"

namespace reprise::grammar {

std::optional<std::string> find_violation(std::string_view schema, std::string_view document) {
  using namespace validation;
  try {
    StepBudget budget;
    const JsonTree instance(document, "the document", budget);
    if (const JsonNode* member = instance.repeated_member())
      return fmt::format("a key is repeated at {}", member->place());

    const JsonTree rules(schema, "the schema", budget);
    const auto violation = Evaluator(rules.root(), budget).evaluate(rules.root(), instance.root());
    if (!violation) return std::nullopt;
    if (violation->keyword == nullptr) return "the schema is false";
    return fmt::format("{} fails at {}", violation->keyword->key, violation->place->place());
  } catch (const Error& error) {
    throw error.within("cannot check the document against its schema");
  }
}

}  // namespace reprise::grammar

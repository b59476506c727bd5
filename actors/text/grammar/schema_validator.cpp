#include "actors/text/grammar/schema_validator.hpp"

#include <fmt/format.h>

#include "actors/text/grammar/validation/evaluator.hpp"

namespace reprise::grammar {
namespace {

std::optional<JsonDocument> parse_if_json(std::string_view text) try {
  return JsonDocument(text);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_violation(std::string_view schema, std::string_view document) {
  using namespace validation;
  const std::optional<JsonDocument> parsed = parse_if_json(document);
  if (!parsed) return "it is not JSON";
  try {
    StepBudget budget;
    const JsonTree instance(*parsed, document, budget);
    if (const JsonNode* member = instance.repeated_member())
      return fmt::format("a key is repeated at {}", member->place());

    const JsonTree rules(JsonDocument(schema, "the schema"), schema, budget);
    const auto violation = Evaluator(rules.root(), budget).evaluate(rules.root(), instance.root());
    if (!violation) return std::nullopt;
    if (violation->keyword == nullptr) return "the schema is false";
    return fmt::format("{} fails at {}", violation->keyword->key, violation->place->place());
  } catch (const Error& error) {
    throw error.within("cannot check the document against its schema");
  }
}

}  // namespace reprise::grammar

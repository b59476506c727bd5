#include <algorithm>
#include <set>

#include "actors/text/grammar/validation/keywords.hpp"

namespace reprise::validation {
namespace {

/// The subschemas that a keyword applies to the instance itself, whether or not they hold.
std::vector<const JsonNode*> applied_in_place(const JsonNode& keyword, const JsonNode& instance,
                                              Evaluator& evaluator) {
  const std::string_view name = keyword.key;
  std::vector<const JsonNode*> schemas;
  if (keyword.is(Json::Type::null)) return schemas;
  if (name == "allOf" || name == "anyOf" || name == "oneOf") {
    for (const JsonNode& branch : keyword.items()) schemas.push_back(&branch);
  } else if (name == "dependencies" || name == "dependentSchemas") {
    for (const JsonNode& dependency : keyword.members()) {
      if (!dependency.is(Json::Type::array) && instance.member(dependency.key) != nullptr)
        schemas.push_back(&dependency);
    }
  } else if (name == "$ref" || name == "$dynamicRef" || name == "$recursiveRef") {
    schemas.push_back(&evaluator.references().target(keyword));
  } else if (name == "if") {
    const bool holds = !evaluator.evaluate_once(keyword, instance);
    schemas = {&keyword, keyword.parent->keyword(holds ? "then" : "else")};
    std::erase(schemas, nullptr);
  }
  return schemas;
}

/// `schema`, and every subschema that it applies to the same instance and that holds.
std::vector<const JsonNode*> holding_in_place(const JsonNode& schema, const JsonNode& instance,
                                              Evaluator& evaluator) {
  std::vector<const JsonNode*> holding{&schema};
  std::set<const JsonNode*> seen{&schema};
  for (size_t next = 0; next < holding.size(); ++next) {
    for (const JsonNode& keyword : holding[next]->children) {
      evaluator.budget().spend(keyword.shallow_steps);
      for (const JsonNode* applied : applied_in_place(keyword, instance, evaluator)) {
        if (seen.insert(applied).second && !evaluator.evaluate_once(*applied, instance))
          holding.push_back(applied);
      }
    }
  }
  return holding;
}

bool evaluates_member(const JsonNode& schema, const JsonNode& member, Evaluator& evaluator) {
  const JsonNode* listed = schema.keyword("properties");
  return schema.keyword("additionalProperties") != nullptr ||
         (listed != nullptr && listed->member(member.key) != nullptr) ||
         evaluator.has_pattern_for(schema, member);
}

bool evaluates_item(const JsonNode& schema, const JsonNode& item, Evaluator& evaluator) {
  const JsonNode* items = schema.keyword("items");
  if (items != nullptr && (!items->is(Json::Type::array) || schema.keyword("additionalItems") != nullptr))
    return true;
  const JsonNode* prefix = items != nullptr ? items : schema.keyword("prefixItems");
  const JsonNode* wanted = schema.keyword("contains");
  return (prefix != nullptr && item.index() < prefix->children.size()) ||
         (wanted != nullptr && !evaluator.evaluate_once(*wanted, item));
}

}  // namespace

Check compile_unevaluated(const JsonNode& value, Evaluator& evaluator) {
  const bool is_for_items = value.key == "unevaluatedItems";
  return [&value, &evaluator, is_for_items](const JsonNode& instance) {
    if (!instance.is(is_for_items ? Json::Type::array : Json::Type::object)) return true;
    const auto schemas = holding_in_place(*value.parent, instance, evaluator);
    evaluator.budget().spend(schemas.size() * instance.shallow_steps);
    return std::ranges::all_of(instance.children, [&](const JsonNode& child) {
      const auto evaluates = [&](const JsonNode* schema) {
        if (schema != value.parent && schema->keyword(value.key) != nullptr) return true;
        return (is_for_items ? evaluates_item : evaluates_member)(*schema, child, evaluator);
      };
      return std::ranges::any_of(schemas, evaluates) || evaluator.passes(evaluator.evaluate(value, child));
    });
  };
}

}  // namespace reprise::validation

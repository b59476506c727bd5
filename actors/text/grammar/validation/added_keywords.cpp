#include <algorithm>
#include <bit>
#include <set>

#include "actors/text/grammar/validation/formats.hpp"
#include "actors/text/grammar/validation/keywords.hpp"

namespace reprise::validation {
namespace {

/// `Within` compares a number with the bound.
template <class Within>
Check compile_bound(const JsonNode& value, Evaluator& /*evaluator*/) {
  return [&bound = value.as_number()](const JsonNode& instance) {
    return !instance.is_number() || Within()(instance.number, bound);
  };
}

/// In draft 4 it is a flag, which makes the inclusive bound beside it exclusive.
template <class Within>
Check compile_exclusive_bound(const JsonNode& value, Evaluator& evaluator) {
  if (!value.is(Json::Type::boolean)) return compile_bound<Within>(value, evaluator);
  const JsonNode* bound = value.parent->keyword(value.key == "exclusiveMinimum" ? "minimum" : "maximum");
  if (!value.is_true || bound == nullptr) return [](const JsonNode&) { return true; };
  return compile_bound<Within>(*bound, evaluator);
}

Check compile_multiple_of(const JsonNode& value, Evaluator& /*evaluator*/) {
  return [&value, &divisor = value.as_number()](const JsonNode& instance) {
    const auto is_multiple = instance.is_number() ? instance.number.is_multiple_of(divisor) : true;
    if (!is_multiple) throw value.invalid("must not be zero, nor have more than 19 significant digits");
    return *is_multiple;
  };
}

Check compile_pattern(const JsonNode& value, Evaluator& evaluator) {
  return [pattern = value.as_string(), &evaluator](const JsonNode& instance) {
    return !instance.is(Json::Type::string) || evaluator.matches(pattern, instance.text);
  };
}

Check compile_format(const JsonNode& value, Evaluator& evaluator) {
  return [format = value.as_string(), &evaluator](const JsonNode& instance) {
    return !instance.is(Json::Type::string) || has_format(instance.text, format, evaluator.budget());
  };
}

Check compile_unique_items(const JsonNode& value, Evaluator& evaluator) {
  return [is_wanted = value.as_bool(), &evaluator](const JsonNode& instance) {
    if (!is_wanted || !instance.is(Json::Type::array)) return true;
    evaluator.budget().spend(instance.deep_steps * std::bit_width(instance.children.size()));
    const auto is_less = [](const JsonNode* left, const JsonNode* right) {
      return std::is_lt(compare(*left, *right));
    };
    std::set<const JsonNode*, decltype(is_less)> seen;
    return std::ranges::all_of(instance.children,
                               [&](const JsonNode& item) { return seen.insert(&item).second; });
  };
}

/// A check that the number of items which match `contains` is within `bound`.
template <class Within>
Check count_contained(const JsonNode& schema, uint64_t bound, Evaluator& evaluator) {
  return [wanted = schema.keyword("contains"), bound, &evaluator](const JsonNode& instance) {
    if (wanted == nullptr || !instance.is(Json::Type::array)) return true;
    const uint64_t count = std::ranges::count_if(
        instance.children, [&](const JsonNode& item) { return !evaluator.evaluate_once(*wanted, item); });
    return Within()(count, bound);
  };
}

Check compile_contains(const JsonNode& value, Evaluator& evaluator) {
  const uint64_t fewest = value.parent->keyword("minContains") == nullptr ? 1 : 0;
  return count_contained<std::greater_equal<>>(*value.parent, fewest, evaluator);
}

template <class Within>
Check compile_contains_bound(const JsonNode& value, Evaluator& evaluator) {
  return count_contained<Within>(*value.parent, value.as_count(), evaluator);
}

Check compile_pattern_properties(const JsonNode& value, Evaluator& evaluator) {
  return [patterns = value.members(), &evaluator](const JsonNode& instance) {
    if (!instance.is(Json::Type::object)) return true;
    for (const JsonNode& pattern : patterns) {
      for (const JsonNode& member : instance.children) {
        if (!evaluator.matches(pattern.key, member.key)) continue;
        if (!evaluator.passes(evaluator.evaluate(pattern, member))) return false;
      }
    }
    return true;
  };
}

Check compile_property_names(const JsonNode& value, Evaluator& evaluator) {
  return [&value, &evaluator](const JsonNode& instance) {
    if (!instance.is(Json::Type::object)) return true;
    for (const JsonNode& member : instance.children) {
      if (evaluator.evaluate(value, evaluator.key_of(member)))
        return evaluator.passes(Violation{.place = &member});
    }
    return true;
  };
}

Check compile_reference(const JsonNode& value, Evaluator& evaluator) {
  return [&target = evaluator.references().target(value), &evaluator](const JsonNode& instance) {
    return evaluator.passes(evaluator.evaluate_once(target, instance));
  };
}

}  // namespace

std::span<const KeywordKind> added_keywords() {
  static constexpr auto kinds = std::to_array<KeywordKind>({
      {"minimum", compile_bound<std::greater_equal<>>},
      {"maximum", compile_bound<std::less_equal<>>},
      {"exclusiveMinimum", compile_exclusive_bound<std::greater<>>},
      {"exclusiveMaximum", compile_exclusive_bound<std::less<>>},
      {"multipleOf", compile_multiple_of},
      {"pattern", compile_pattern},
      {"format", compile_format},
      {"uniqueItems", compile_unique_items},
      {"contains", compile_contains},
      {"minContains", compile_contains_bound<std::greater_equal<>>},
      {"maxContains", compile_contains_bound<std::less_equal<>>},
      {"patternProperties", compile_pattern_properties},
      {"propertyNames", compile_property_names},
      {"$ref", compile_reference},
      {"$dynamicRef", compile_reference},
      {"$recursiveRef", compile_reference},
      // These come last, since they take it that the others hold.
      {"unevaluatedItems", compile_unevaluated},
      {"unevaluatedProperties", compile_unevaluated},
  });
  return kinds;
}

}  // namespace reprise::validation

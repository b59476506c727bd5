#include "actors/text/grammar/json_schema.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "actors/text/grammar/pattern.hpp"
#include "schema/limits.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise::grammar {
namespace {

/// The keywords whose subschemas only the validator applies.
constexpr auto validated_applicators = std::to_array<std::string_view>(
    {"not", "if", "then", "else", "contains", "unevaluatedItems", "unevaluatedProperties"});

uint32_t read_count(const Json& value) {
  return value.as_number() > UINT32_MAX ? UINT32_MAX : value.as_uint32();
}

bool read_general_keyword(Schema& schema, std::string_view keyword, const Json& value) {
  if (keyword == "type") {
    schema.kinds = kinds_named(value);
  } else if (keyword == "enum") {
    schema.enums.push_back(value.items());
  } else if (keyword == "const") {
    schema.enums.push_back({value});
  } else {
    return false;
  }
  return true;
}

/// The nearest number to `bound`, towards `direction`, that a parser can distinguish from it.
long double next_after(long double bound, double direction) {
  constexpr long double exact_in_a_double = 0x1p53L;
  constexpr long double exact_as_an_integer = 0x1p64L;
  if (std::abs(bound) >= exact_in_a_double && std::abs(bound) < exact_as_an_integer)
    return bound + (direction > 0 ? 1 : -1);
  return std::nextafter(static_cast<double>(bound), direction);
}

/// In draft 4, an exclusive bound is a flag beside the inclusive keyword.
std::optional<long double> exclusive_bound(const Json& value, const std::optional<Json>& inclusive) {
  if (!value.is(Json::Type::boolean)) return exact_number(value);
  return value.as_bool() ? inclusive.transform(exact_number) : std::nullopt;
}

bool read_number_keyword(Schema& schema, std::string_view keyword, const Json& value, const Json& source) {
  auto& [min, max] = schema.range;
  if (keyword == "minimum") {
    min = std::max(min, exact_number(value));
  } else if (keyword == "exclusiveMinimum") {
    if (const auto bound = exclusive_bound(value, source.find("minimum")))
      min = std::max(min, next_after(*bound, NumberRange::unbounded));
  } else if (keyword == "maximum") {
    max = std::min(max, exact_number(value));
  } else if (keyword == "exclusiveMaximum") {
    if (const auto bound = exclusive_bound(value, source.find("maximum")))
      max = std::min(max, next_after(*bound, -NumberRange::unbounded));
  } else if (keyword == "multipleOf") {
    const double step = value.as_number();
    if (step <= 0) throw value.invalid("must be greater than 0");
    if (step == std::trunc(step) && step <= UINT32_MAX) schema.multiple_of = static_cast<uint64_t>(step);
  } else {
    return false;
  }
  schema.implied_kinds |= kind::integer | kind::fraction;
  return true;
}

bool read_string_keyword(Schema& schema, std::string_view keyword, const Json& value) {
  if (keyword == "minLength") {
    schema.characters.min = value.as_uint32(0, limits::schema_min_length);
  } else if (keyword == "maxLength") {
    schema.characters.max = read_count(value);
  } else if (keyword == "pattern") {
    schema.pattern = value.as_string();
  } else if (keyword == "format" && schema.pattern.empty() && !pattern_of_format(value.as_string()).empty()) {
    schema.pattern = pattern_of_format(value.as_string());
  } else {
    return false;
  }
  schema.implied_kinds |= kind::string;
  return true;
}

}  // namespace

long double exact_number(const Json& number) {
  const double rounded = number.as_number();
  if (number.is(Json::Type::integer)) return static_cast<long double>(number.as_int());
  const std::string text = number.dump();
  uint64_t whole = 0;
  const auto [stop, failure] = std::from_chars(text.data(), text.data() + text.size(), whole);
  return failure == std::errc() && stop == text.data() + text.size() ? static_cast<long double>(whole)
                                                                     : rounded;
}

SchemaSet::SchemaSet(const Json& root, SchemaBudget& budget)
    : budget_(budget),
      references_(root, budget),
      is_draft_4_(root.is(Json::Type::object) && string_or_empty(root, "$schema").contains("draft-04")) {
  referred_["#"] = &schemas_.emplace_back();
  fill(schemas_.front(), root);
  while (!unread_.empty()) {
    const auto [schema, source] = unread_.back();
    unread_.pop_back();
    fill(*schema, source);
  }
}

const Schema* SchemaSet::read(const Json& source) {
  Schema& schema = schemas_.emplace_back();
  fill(schema, source);
  return &schema;
}

std::vector<const Schema*> SchemaSet::read_each(const Json& list) {
  std::vector<const Schema*> schemas;
  for (const Json& source : list.items()) schemas.push_back(read(source));
  return schemas;
}

void SchemaSet::fill(Schema& schema, const Json& source) {
  budget_.spend(1, sizeof(Schema));
  if (source.is(Json::Type::boolean)) {
    if (!source.as_bool()) schema = {.constrains = true, .kinds = 0};
    return;
  }
  schema.has_plain_integers = is_draft_4_;
  for (const auto& [keyword, value] : source.members()) {
    budget_.spend(value.is(Json::Type::array) ? value.items().size() + 1 : 1);
    if (value.is(Json::Type::null) && keyword != "const") continue;
    if (read_applicator(schema, keyword, value)) continue;
    schema.constrains |=
        read_general_keyword(schema, keyword, value) || read_number_keyword(schema, keyword, value, source) ||
        read_string_keyword(schema, keyword, value) || read_array_keyword(schema, keyword, value) ||
        read_object_keyword(schema, keyword, value);
  }
}

bool SchemaSet::read_applicator(Schema& schema, std::string_view keyword, const Json& value) {
  if (keyword == "$ref" || keyword == "$dynamicRef" || keyword == "$recursiveRef") {
    schema.all_of.push_back(follow(value));
  } else if (keyword == "allOf") {
    std::ranges::copy(read_each(value), std::back_inserter(schema.all_of));
  } else if (keyword == "anyOf" || keyword == "oneOf") {
    schema.any_of.push_back(read_each(value));
  } else if (std::ranges::contains(validated_applicators, keyword)) {
    // Read now, so that a mistake in it is found before the reply is generated.
    const Schema* part = read(value);
    if (keyword == "if" || (keyword == "unevaluatedProperties" && part->kinds != 0))
      schema.has_conditions = schema.constrains = true;
  } else {
    return false;
  }
  return true;
}

bool SchemaSet::read_array_keyword(Schema& schema, std::string_view keyword, const Json& value) {
  if (keyword == "minItems") {
    schema.items.min = value.as_uint32(0, limits::schema_min_items);
  } else if (keyword == "maxItems") {
    schema.items.max = read_count(value);
  } else if (keyword == "prefixItems" || (keyword == "items" && value.is(Json::Type::array))) {
    schema.first_items = read_each(value);
  } else if (keyword == "items" || (keyword == "additionalItems" && schema.other_items == nullptr)) {
    schema.other_items = read(value);
  } else {
    return false;
  }
  schema.implied_kinds |= kind::array;
  return true;
}

bool SchemaSet::read_object_keyword(Schema& schema, std::string_view keyword, const Json& value) {
  if (keyword == "properties") {
    schema.lists_properties = true;
    for (const auto& [name, source] : value.members()) {
      budget_.spend(0, name.size());
      schema.property_order.push_back(name);
      schema.properties[name] = read(source);
    }
  } else if (keyword == "required") {
    if (value.is(Json::Type::boolean))
      return false;  // Draft 3's flag, which hand-written schemas still have.
    for (const Json& name : value.items()) schema.required.push_back(name.as_string());
  } else if (keyword == "patternProperties") {
    for (const auto& [pattern, source] : value.members())
      schema.pattern_properties.emplace_back(pattern, read(source));
  } else if (keyword == "additionalProperties") {
    schema.other_properties = read(value);
  } else if (keyword == "propertyNames") {
    schema.property_names = read(value);
  } else if (keyword == "minProperties") {
    schema.min_properties = read_count(value);
  } else if (keyword == "dependencies" || keyword == "dependentSchemas" || keyword == "dependentRequired") {
    schema.has_conditions = true;
    return true;
  } else {
    return false;
  }
  schema.implied_kinds |= kind::object;
  return true;
}

const Schema* SchemaSet::follow(const Json& reference) {
  budget_.spend(1, reference.as_string().size());
  if (const auto known = referred_.find(reference.as_string()); known != referred_.end())
    return known->second;
  const Json target = references_.resolve(reference);
  unread_.emplace_back(&schemas_.emplace_back(), target);
  return referred_[reference.as_string()] = &schemas_.back();
}

}  // namespace reprise::grammar

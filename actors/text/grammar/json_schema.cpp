#include "actors/text/grammar/json_schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "actors/text/grammar/pattern.hpp"
#include "schema/limits.hpp"

namespace reprise::grammar {
namespace {

/// The standard's other assertions. Any keyword that it does not define is an annotation.
constexpr auto unsupported_keywords = std::to_array<std::string_view>(
    {"$dynamicRef", "$recursiveRef", "contains", "dependencies", "dependentRequired", "dependentSchemas",
     "if", "maxProperties", "minProperties", "multipleOf", "not", "patternProperties", "propertyNames",
     "unevaluatedItems", "unevaluatedProperties", "uniqueItems"});

void refuse_if_unsupported(std::string_view keyword, const Json& value) {
  if (!std::ranges::contains(unsupported_keywords, keyword)) return;
  // Schema generators emit these two, which constrain nothing.
  if (keyword == "uniqueItems" && !value.as_bool()) return;
  if (keyword == "propertyNames" && value.dump() == R"({"type":"string"})") return;
  throw value.invalid("is a keyword that cannot be enforced");
}

unsigned kinds_named(const Json& type) {
  if (type.is(Json::Type::array)) {
    unsigned kinds = 0;
    for (const Json& name : type.items()) kinds |= kinds_named(name);
    return kinds;
  }
  static const std::map<std::string_view, unsigned> kinds{
      {"null", kind::null},       {"boolean", kind::boolean},
      {"integer", kind::integer}, {"number", kind::integer | kind::fraction},
      {"string", kind::string},   {"array", kind::array},
      {"object", kind::object}};
  const auto found = kinds.find(type.as_string());
  if (found == kinds.end()) throw type.invalid("names no type: " + in_quotes(type.as_string()));
  return found->second;
}

uint32_t read_maximum(const Json& value) {
  return static_cast<uint32_t>(std::min<int64_t>(value.as_int(0), UINT32_MAX));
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

bool read_number_keyword(Schema& schema, std::string_view keyword, const Json& value) {
  auto& [min, max] = schema.range;
  if (keyword == "minimum") {
    min = std::max(min, exact_number(value));
  } else if (keyword == "exclusiveMinimum") {
    min = std::max(min, next_after(exact_number(value), NumberRange::unbounded));
  } else if (keyword == "maximum") {
    max = std::min(max, exact_number(value));
  } else if (keyword == "exclusiveMaximum") {
    max = std::min(max, next_after(exact_number(value), -NumberRange::unbounded));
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
    schema.characters.max = read_maximum(value);
  } else if (keyword == "pattern") {
    schema.pattern_source = value;
    schema.pattern = value.as_string();
  } else if (keyword == "format" && !schema.pattern_source && !pattern_of_format(value.as_string()).empty()) {
    schema.pattern_source = value;
    schema.pattern = pattern_of_format(value.as_string());
  } else {
    return false;
  }
  schema.implied_kinds |= kind::string;
  return true;
}

std::string without_uri_escapes(std::string_view step) {
  std::string name;
  for (size_t at = 0; at < step.size(); ++at) {
    const std::string_view digits = step.substr(at + 1, 2);
    uint8_t byte = step[at];
    if (byte == '%' && std::from_chars(digits.begin(), digits.end(), byte, 16).ec == std::errc()) at += 2;
    name += static_cast<char>(byte);
  }
  return name;
}

/// Decodes one step of a JSON pointer: first the URI escapes, then the pointer's own.
std::string unescape_step(std::string_view step) {
  const std::string escaped = without_uri_escapes(step);
  std::string name;
  for (size_t at = 0; at < escaped.size(); ++at) {
    char byte = escaped[at];
    if (byte == '~') byte = escaped[++at] == '1' ? '/' : '~';
    name += byte;
  }
  return name;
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

void SchemaBudget::spend(size_t steps, size_t text_bytes) {
  spent_ += steps + text_bytes / 16;
  if (spent_ <= limits::schema_steps) return;
  throw Error::invalid(fmt::format("the schemas are too complex to enforce: they take more than {} steps",
                                   limits::schema_steps));
}

SchemaSet::SchemaSet(const Json& root, SchemaBudget& budget) : root_(root), budget_(budget) {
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
  for (const auto& [keyword, value] : source.members()) {
    budget_.spend(value.is(Json::Type::array) ? value.items().size() + 1 : 1);
    if (value.is(Json::Type::null) && keyword != "const") continue;
    refuse_if_unsupported(keyword, value);
    if (read_applicator(schema, keyword, value)) continue;
    schema.constrains |=
        read_general_keyword(schema, keyword, value) || read_number_keyword(schema, keyword, value) ||
        read_string_keyword(schema, keyword, value) || read_array_keyword(schema, keyword, value) ||
        read_object_keyword(schema, keyword, value);
  }
}

bool SchemaSet::read_applicator(Schema& schema, std::string_view keyword, const Json& value) {
  if (keyword == "$ref") {
    schema.all_of.push_back(follow(value));
  } else if (keyword == "allOf") {
    std::ranges::copy(read_each(value), std::back_inserter(schema.all_of));
  } else if (keyword == "anyOf" || keyword == "oneOf") {
    schema.any_of.push_back(read_each(value));
  } else {
    return false;
  }
  return true;
}

bool SchemaSet::read_array_keyword(Schema& schema, std::string_view keyword, const Json& value) {
  if (keyword == "minItems") {
    schema.items.min = value.as_uint32(0, limits::schema_min_items);
  } else if (keyword == "maxItems") {
    schema.items.max = read_maximum(value);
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
    for (const Json& name : value.items()) schema.required.push_back(name.as_string());
  } else if (keyword == "additionalProperties") {
    schema.other_properties = read(value);
  } else {
    return false;
  }
  schema.implied_kinds |= kind::object;
  return true;
}

const Schema* SchemaSet::follow(const Json& reference) {
  const std::string_view pointer = reference.as_string();
  budget_.spend(1, pointer.size());
  if (const auto known = referred_.find(pointer); known != referred_.end()) return known->second;
  if (!pointer.starts_with("#/"))
    throw reference.invalid("must point into its own schema, as \"#/$defs/name\" does");

  const auto dangling = [&] { return reference.invalid("points to nothing: " + in_quotes(pointer)); };
  Json target = root_;
  for (const auto step : std::views::split(pointer.substr(2), '/')) {
    const std::string name = unescape_step(std::string_view(step));
    if (target.is(Json::Type::array)) {
      const std::vector<Json> items = target.items();
      budget_.spend(items.size());
      size_t index = items.size();
      std::from_chars(name.data(), name.data() + name.size(), index);
      if (index >= items.size()) throw dangling();
      target = items[index];
    } else {
      if (!target.is(Json::Type::object)) throw dangling();
      const auto& members = members_at({pointer.begin(), step.begin()}, target);
      if (!members.contains(name)) throw dangling();
      target = members.at(name);
    }
  }
  unread_.emplace_back(&schemas_.emplace_back(), target);
  return referred_[pointer] = &schemas_.back();
}

const std::map<std::string_view, Json>& SchemaSet::members_at(const std::string& pointer,
                                                              const Json& object) {
  const auto [index, is_new] = indexes_.try_emplace(pointer);
  if (is_new) {
    budget_.spend(0, pointer.size());
    for (const auto& [name, member] : object.members()) {
      budget_.spend(1, name.size());
      index->second.emplace(name, member);
    }
  }
  return index->second;
}

}  // namespace reprise::grammar

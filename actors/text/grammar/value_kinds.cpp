#include "actors/text/grammar/value_kinds.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>
#include <utility>

namespace reprise::grammar {
namespace {

unsigned kinds_of_name(const Json& type) {
  static const std::map<std::string_view, unsigned> kinds{
      {"null", kind::null},       {"boolean", kind::boolean},
      {"integer", kind::integer}, {"number", kind::integer | kind::fraction},
      {"string", kind::string},   {"array", kind::array},
      {"object", kind::object}};
  const auto found = kinds.find(type.as_string());
  if (found == kinds.end()) throw type.invalid("names no type: " + in_quotes(type.as_string()));
  return found->second;
}

}  // namespace

unsigned kind_of(const Json& value) {
  if (value.is(Json::Type::real) && value.as_number() == std::trunc(value.as_number())) return kind::integer;
  constexpr std::array kinds{kind::null,   kind::boolean, kind::integer, kind::fraction,
                             kind::string, kind::array,   kind::object};
  return kinds.at(std::to_underlying(value.type()));
}

unsigned kinds_named(const Json& type) {
  if (!type.is(Json::Type::array)) return kinds_of_name(type);
  unsigned kinds = 0;
  for (const Json& name : type.items()) kinds |= kinds_of_name(name);
  return kinds;
}

unsigned PropertyKinds::of(std::string_view property) try {
  const unsigned kinds = stated(schema_, property, 0);
  return kinds == 0 ? kind::any : kinds;
} catch (const Error&) {
  return kind::any;
}

unsigned PropertyKinds::stated(const Json& schema, std::optional<std::string_view> property, size_t depth) {
  if (!schema.is(Json::Type::object) || depth > limits::schemas_per_value) return 0;
  unsigned kinds = 0;
  const auto narrow = [&](unsigned more) { kinds = kinds == 0 || more == 0 ? kinds | more : kinds & more; };
  if (const auto reference = member(schema, "$ref"))
    narrow(stated(references_.resolve(*reference), property, depth + 1));
  for (const std::string_view keyword : {"anyOf", "oneOf"}) {
    if (const auto alternatives = member(schema, keyword))
      narrow(stated_by_any(*alternatives, property, depth + 1));
  }
  if (const auto parts = member(schema, "allOf")) {
    for (const Json& part : items(*parts)) narrow(stated(part, property, depth + 1));
  }
  if (!property) {
    narrow(stated_directly(schema));
    if (kinds != 0) return kinds;
    return (member(schema, "properties") ? kind::object : 0) | (member(schema, "items") ? kind::array : 0);
  }
  const auto value = member(schema, "properties")
                         .and_then([&](const Json& listed) { return member(listed, *property); })
                         .or_else([&] { return member(schema, "additionalProperties"); });
  if (value) narrow(stated(*value, std::nullopt, depth + 1));
  return kinds;
}

unsigned PropertyKinds::stated_directly(const Json& schema) {
  const auto of_any = [&](const Json& list, unsigned (*kinds_of)(const Json&)) {
    return std::ranges::fold_left(items(list) | std::views::transform(kinds_of), 0U, std::bit_or());
  };
  if (const auto value = member(schema, "const")) return kind_of(*value);
  const auto values = member(schema, "enum");
  const auto type = member(schema, "type");
  if (!type) return values ? of_any(*values, kind_of) : 0;
  const unsigned named = type->is(Json::Type::array) ? of_any(*type, kinds_of_name) : kinds_of_name(*type);
  return values ? named & of_any(*values, kind_of) : named;
}

unsigned PropertyKinds::stated_by_any(const Json& alternatives, std::optional<std::string_view> property,
                                      size_t depth) {
  unsigned kinds = 0;
  for (const Json& alternative : items(alternatives)) {
    const unsigned more = stated(alternative, property, depth);
    // An alternative that does not list a property is taken not to have it.
    kinds |= more == 0 && !property ? kind::any : more;
  }
  return kinds;
}

std::optional<Json> PropertyKinds::member(const Json& object, std::string_view key) {
  const auto members = object.members();
  budget_.spend(1, members.size() * (1 + key.size() / 16));
  const auto found = std::ranges::find(members, key, [](const auto& each) { return each.first; });
  if (found == members.end() || (found->second.is(Json::Type::null) && key != "const")) return std::nullopt;
  if (found->second.is(Json::Type::string)) budget_.spend(0, found->second.as_string().size());
  return found->second;
}

std::vector<Json> PropertyKinds::items(const Json& list) {
  std::vector<Json> all = list.items();
  budget_.spend(all.size());
  return all;
}

}  // namespace reprise::grammar

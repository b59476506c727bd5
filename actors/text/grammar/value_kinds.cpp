#include "actors/text/grammar/value_kinds.hpp"

#include <cmath>
#include <utility>

#include "schema/limits.hpp"

namespace reprise::grammar {

unsigned kind_of(const Json& value) {
  if (value.is(Json::Type::real) && value.as_number() == std::trunc(value.as_number())) return kind::integer;
  constexpr std::array kinds{kind::null,   kind::boolean, kind::integer, kind::fraction,
                             kind::string, kind::array,   kind::object};
  return kinds.at(std::to_underlying(value.type()));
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
  const auto any_of = [&](const Json& list, const auto& kinds_of) {
    unsigned all = 0;
    for (const Json& item : list.items()) {
      budget_.spend(1);
      all |= kinds_of(item);
    }
    return all;
  };
  const auto in_part = [&](const Json& part) { return stated(part, property, depth + 1); };
  for (const auto& [keyword, value] : schema.members()) {
    budget_.spend(1);
    if (value.is(Json::Type::null) && keyword != "const") continue;
    if (keyword == "$ref") narrow(in_part(references_.resolve(value)));
    if (keyword == "anyOf" || keyword == "oneOf") narrow(any_of(value, in_part));
    if (keyword == "allOf") {
      for (const Json& part : value.items()) narrow(in_part(part));
    }
    if (property) continue;
    if (keyword == "type") narrow(kinds_named(value));
    if (keyword == "const") narrow(kind_of(value));
    if (keyword == "enum") narrow(any_of(value, kind_of));
  }
  if (property) {
    const auto member = schema.find("properties")
                            .and_then([&](const Json& listed) { return listed.find(*property); })
                            .or_else([&] { return schema.find("additionalProperties"); });
    if (member) narrow(stated(*member, std::nullopt, depth + 1));
  }
  return kinds;
}

}  // namespace reprise::grammar

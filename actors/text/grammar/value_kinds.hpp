#pragma once

#include <string_view>

#include "actors/text/grammar/schema_references.hpp"

namespace reprise::grammar {

/// Bit flags for the JSON types. Every integer is a number, so the type `number` is `integer | fraction`.
namespace kind {
inline constexpr unsigned null = 1;
inline constexpr unsigned boolean = 2;
inline constexpr unsigned integer = 4;
inline constexpr unsigned fraction = 8;
inline constexpr unsigned string = 16;
inline constexpr unsigned array = 32;
inline constexpr unsigned object = 64;
inline constexpr unsigned any = 127;
}  // namespace kind

unsigned kind_of(const Json& value);
/// The kinds that the value of a `type` keyword allows. Throws an `Error` if it names no type.
unsigned kinds_named(const Json& type);

/// The kinds that a schema allows each property of an object. It reads only what it needs and refuses
/// nothing, since the schema of a tool that is not strict need not be valid.
class PropertyKinds {
 public:
  explicit PropertyKinds(const Json& schema) : schema_(schema), references_(schema, budget_) {}
  PropertyKinds(const PropertyKinds&) = delete;
  PropertyKinds& operator=(const PropertyKinds&) = delete;

  unsigned of(std::string_view property);

 private:
  /// Of a value or, with a `property`, of that member of it. 0 if the schema does not say.
  unsigned stated(const Json& schema, std::optional<std::string_view> property, size_t depth);

  /// Likewise, for one of several alternatives.
  unsigned stated_by_any(const Json& alternatives, std::optional<std::string_view> property, size_t depth);
  /// By its own `type`, `const` and `enum`.
  unsigned stated_directly(const Json& schema);
  std::optional<Json> member(const Json& object, std::string_view key);
  std::vector<Json> items(const Json& list);

  Json schema_;
  /// Small, since every call of a reply has its own. Past it, a property may be of any kind.
  SchemaBudget budget_{limits::schema_steps / 10};
  SchemaReferences references_;
};

}  // namespace reprise::grammar

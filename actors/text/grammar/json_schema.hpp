#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "actors/text/grammar/json_numbers.hpp"
#include "schema/util/json.hpp"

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

/// The keywords of one JSON Schema. Its texts and values point into the document.
struct Schema {
  using Alternatives = std::vector<const Schema*>;

  /// Whether it has keywords other than `all_of` and `any_of`.
  bool constrains = false;
  unsigned kinds = kind::any;
  /// The types that its other keywords apply to. They stand in for a missing `type`.
  unsigned implied_kinds = 0;
  /// A value must be in each of these lists, from `enum` and `const`.
  std::vector<std::vector<Json>> enums;
  NumberRange range;

  CountRange characters;
  /// The keyword `pattern` or `format`, and the pattern that it gives.
  std::optional<Json> pattern_source;
  std::string_view pattern;

  CountRange items;
  std::vector<const Schema*> first_items;
  const Schema* other_items = nullptr;

  bool lists_properties = false;
  std::vector<std::string_view> property_order;
  std::map<std::string_view, const Schema*> properties;
  std::vector<std::string_view> required;
  const Schema* other_properties = nullptr;

  /// Includes the target of `$ref`.
  std::vector<const Schema*> all_of;
  std::vector<Alternatives> any_of;
};

/// A number's value as a JSON parser reads it: exact for an integer of up to 64 bits, and otherwise a double.
long double exact_number(const Json& number);

/// A limit on the work of compiling one call's schemas.
class SchemaBudget {
 public:
  /// Throws an `Error` once it is spent.
  void spend(size_t steps, size_t text_bytes = 0);

 private:
  size_t spent_ = 0;
};

/// A parsed JSON Schema and every schema that it refers to.
class SchemaSet {
 public:
  /// Throws an `Error` that names the place of a keyword that is wrong or cannot be enforced.
  SchemaSet(const Json& root, SchemaBudget& budget);

  const Schema& root() const { return schemas_.front(); }

 private:
  const Schema* read(const Json& source);
  std::vector<const Schema*> read_each(const Json& list);
  void fill(Schema& schema, const Json& source);
  bool read_applicator(Schema& schema, std::string_view keyword, const Json& value);
  bool read_array_keyword(Schema& schema, std::string_view keyword, const Json& value);
  bool read_object_keyword(Schema& schema, std::string_view keyword, const Json& value);
  const Schema* follow(const Json& reference);
  const std::map<std::string_view, Json>& members_at(const std::string& pointer, const Json& object);

  Json root_;
  SchemaBudget& budget_;
  std::deque<Schema> schemas_;
  /// Both are keyed by JSON pointer.
  std::map<std::string_view, const Schema*> referred_;
  std::map<std::string, std::map<std::string_view, Json>> indexes_;
  /// A work list of `$ref` targets. Recursion could overflow the stack on a long chain of references.
  std::vector<std::pair<Schema*, Json>> unread_;
};

}  // namespace reprise::grammar

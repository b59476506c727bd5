#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "actors/text/grammar/json_numbers.hpp"
#include "actors/text/grammar/value_kinds.hpp"

namespace reprise::grammar {

/// The keywords of one JSON Schema that masks enforce. A validator checks the others. Its texts and values
/// point into the document.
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
  /// In draft 4, 2.0 is not an integer.
  bool has_plain_integers = false;
  /// 0 unless `multipleOf` is an integer.
  uint64_t multiple_of = 0;

  CountRange characters;
  /// From `pattern`, or else from `format`. Empty matches any string.
  std::string_view pattern;

  CountRange items;
  std::vector<const Schema*> first_items;
  const Schema* other_items = nullptr;

  bool lists_properties = false;
  std::vector<std::string_view> property_order;
  std::map<std::string_view, const Schema*> properties;
  std::vector<std::string_view> required;
  std::vector<std::pair<std::string_view, const Schema*>> pattern_properties;
  const Schema* other_properties = nullptr;
  const Schema* property_names = nullptr;
  uint32_t min_properties = 0;
  /// It has a keyword, such as `if`, that may call for properties that it does not list.
  bool has_conditions = false;

  /// Includes the target of `$ref`.
  std::vector<const Schema*> all_of;
  std::vector<Alternatives> any_of;
};

/// A number's value as a JSON parser reads it: exact for an integer of up to 64 bits, and otherwise a double.
long double exact_number(const Json& number);

/// A parsed JSON Schema and every schema that it refers to.
class SchemaSet {
 public:
  /// Throws an `Error` that names the place of a keyword that is wrong.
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

  SchemaBudget& budget_;
  SchemaReferences references_;
  bool is_draft_4_;
  std::deque<Schema> schemas_;
  /// By the text of a `$ref`.
  std::map<std::string_view, const Schema*> referred_;
  /// A work list of `$ref` targets. Recursion could overflow the stack on a long chain of references.
  std::vector<std::pair<Schema*, Json>> unread_;
};

}  // namespace reprise::grammar

#pragma once

#include <span>

#include "actors/text/grammar/validation/decimal.hpp"
#include "actors/text/grammar/validation/step_budget.hpp"
#include "schema/util/json.hpp"

namespace reprise::validation {

/// A value of a schema or a document. Unlike a `Json`, it has an address, a parent, sorted keys and exact
/// numbers.
struct JsonNode {
  /// `integer` for any whole number, however it is written.
  Json::Type type = Json::Type::null;
  bool is_true = false;
  /// Its name, if its parent is an object.
  std::string_view key;
  std::string_view text;
  Decimal number;
  /// An array's items, or an object's members in the order of their keys.
  std::vector<JsonNode> children;
  const JsonNode* parent = nullptr;
  /// The steps to read its text and its children's keys, and to read all that it contains.
  size_t shallow_steps = 1;
  size_t deep_steps = 1;

  bool is(Json::Type wanted) const { return type == wanted; }
  bool is_number() const { return is(Json::Type::integer) || is(Json::Type::real); }
  /// Null if this is no object, or has no such member.
  const JsonNode* member(std::string_view name) const;
  /// The same, but a member whose value is null counts as absent.
  const JsonNode* keyword(std::string_view name) const;
  /// Its position among its parent's children.
  size_t index() const { return this - parent->children.data(); }
  /// Its JSON pointer in quotes, or `the top level`.
  std::string place() const;

  /// These read a schema, and throw an `Error` if the value is of another kind.
  bool as_bool() const;
  uint64_t as_count() const;
  const Decimal& as_number() const;
  std::string_view as_string() const;
  std::span<const JsonNode> items() const;
  std::span<const JsonNode> members() const;
  /// An error that reads `the schema at <place> <problem>`.
  Error invalid(std::string_view problem) const;
};

/// A total order, in which values are equal if JSON Schema says that they are.
std::strong_ordering compare(const JsonNode& left, const JsonNode& right);

class JsonTree {
 public:
  /// `document` is what `text` parses to.
  JsonTree(JsonDocument document, std::string_view text, StepBudget& budget);
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;

  const JsonNode& root() const { return root_; }
  /// A member whose object has another with its key, if there is one.
  const JsonNode* repeated_member() const { return repeated_member_; }

 private:
  void fill(JsonNode& node, const Json& value);
  void fill_array(JsonNode& array, const std::vector<Json>& items);
  void fill_object(JsonNode& object, const std::vector<std::pair<std::string_view, Json>>& members);
  std::string_view next_number();

  JsonDocument document_;
  StepBudget& budget_;
  /// The text after the last number read. The parser keeps only a double of each.
  std::string_view unread_;
  JsonNode root_;
  const JsonNode* repeated_member_ = nullptr;
};

}  // namespace reprise::validation

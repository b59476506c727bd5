#pragma once

#include <deque>
#include <map>

#include "actors/text/grammar/json_schema.hpp"
#include "actors/text/grammar/string_rules.hpp"

namespace reprise::grammar {

/// The white space that a rule allows between JSON tokens.
enum class Spacing : uint8_t {
  /// One space after each comma and colon, as a chat template's `tojson` has it.
  template_style,
  /// Nothing, a space, or a line break and an indent, wherever a printer might put them.
  free,
};

/// Compiles JSON Schemas to grammar rules. Everything that a rule matches is valid, but some valid JSON does
/// not match: for example, required properties must come in the schema's order. The documents must outlive
/// this.
class JsonRules {
 public:
  explicit JsonRules(GrammarBuilder& builder) : builder_(builder), numbers_(builder), strings_(builder, json_quoting) {}

  /// A rule for the values of `kinds` that satisfy `schema`, or for all of them if there is no schema. Throws
  /// an `Error` if the schema cannot be enforced.
  NodeId rule(const std::optional<Json>& schema, Spacing spacing, unsigned kinds = kind::any);

 private:
  using Parts = std::vector<const Schema*>;

  /// The constraints on one value: all of `parts`, and one schema from each list in `undecided`.
  struct ValueConstraints {
    Spacing spacing{};
    unsigned kinds = kind::any;
    Parts parts;
    std::vector<const Schema::Alternatives*> undecided;

    auto operator<=>(const ValueConstraints&) const = default;
  };

  struct ObjectMember {
    /// Matches the key and the value.
    NodeId rule = end;
    bool is_required = false;
  };

  void add_schema(ValueConstraints& constraints, const Schema* schema, size_t depth = 0);
  /// Returns the rule's node and queues its compilation, so that rules can be recursive.
  NodeId rule_for(const ValueConstraints& constraints);
  NodeId compile(ValueConstraints constraints);
  NodeId enum_value(const Parts& parts, unsigned kinds);
  NodeId any_spelling_of(const std::vector<std::string>& values);
  NodeId string(const Parts& parts);
  NodeId array(const Parts& parts);
  NodeId item(const Parts& parts, size_t index);
  NodeId object(const Parts& parts);
  /// Removes and returns the optional members, if they are few enough to be allowed in any order.
  static std::vector<ObjectMember> take_unordered(std::vector<ObjectMember>& members);
  /// `other` is the rule for a member that is not listed, if there may be any.
  NodeId object_of(std::vector<ObjectMember> members, std::optional<NodeId> other);
  NodeId property(const Parts& parts, std::optional<std::string_view> name);

  NodeId gap(NodeId next);
  NodeId separator(std::string_view mark, NodeId next);
  NodeId enclosed(std::string_view brackets, NodeId content, bool may_be_empty);

  GrammarBuilder& builder_;
  size_t respelt_values_ = 0;
  JsonNumbers numbers_;
  StringRules strings_;
  SchemaBudget budget_;
  std::deque<SchemaSet> schemas_;
  Spacing spacing_{};
  std::map<ValueConstraints, NodeId> rules_;
  std::vector<std::pair<ValueConstraints, NodeId>> uncompiled_;
  std::optional<NodeId> gap_;
};

}  // namespace reprise::grammar

#pragma once

#include <deque>
#include <map>

#include "actors/text/grammar/json_schema.hpp"
#include "actors/text/grammar/notation.hpp"
#include "actors/text/grammar/object_rules.hpp"
#include "schema/call.hpp"

namespace reprise::grammar {

/// Compiles JSON Schemas to grammar rules. A rule enforces the keywords that `Schema` has, so what it matches
/// must still be validated. Some valid JSON does not match: for example, required properties must come in the
/// schema's order. The documents and notations must outlive this.
class JsonRules {
 public:
  explicit JsonRules(GrammarBuilder& builder) : builder_(builder), numbers_(builder), objects_(builder) {}

  /// A rule for the values of `kinds` that satisfy `schema`, or for all of them if there is no schema. Throws
  /// an `Error` if the schema is wrong or too large.
  NodeId rule(const std::optional<Json>& schema, const Notation& notation, unsigned kinds = kind::any);
  /// A rule for the arguments of a custom tool.
  NodeId custom_input(const TextGrammar& input, const Notation& notation);

 private:
  using Parts = std::vector<const Schema*>;

  /// The constraints on one value: all of `parts`, and one schema from each list in `undecided`.
  struct ValueConstraints {
    const Notation* notation = nullptr;
    unsigned kinds = kind::any;
    Parts parts;
    std::vector<const Schema::Alternatives*> undecided;

    auto operator<=>(const ValueConstraints&) const = default;
  };

  void add_schema(ValueConstraints& constraints, const Schema* schema, size_t depth = 0);
  /// Returns the rule's node and queues its compilation, so that rules can be recursive.
  NodeId rule_for(const ValueConstraints& constraints);
  NodeId compile(ValueConstraints constraints);
  /// Any value but a string.
  NodeId unquoted(const Parts& parts, unsigned kinds, const Notation& notation);
  NodeId number(const Parts& parts, bool may_have_fraction);
  NodeId enum_value(const Parts& parts, unsigned kinds, const Notation& notation);
  NodeId any_spelling_of(const std::vector<Json>& values, const Notation& notation);
  NodeId string(const Parts& parts, const Quoting& quoting);
  /// Nothing if masks cannot enforce the pattern.
  std::optional<NodeId> matching(std::string_view pattern, CountRange length, const Quoting& quoting);
  NodeId array(const Parts& parts, const Notation& notation);
  NodeId item(const Parts& parts, size_t index, const Notation& notation);
  NodeId object(const Parts& parts, const Notation& notation);
  /// The rule for a member that is none of `names`, if there may be any.
  std::optional<NodeId> other_member(const Parts& parts, const std::vector<std::string_view>& names,
                                     const ValueConstraints& keys, const Notation& notation);
  NodeId property(const Parts& parts, std::optional<std::string_view> name, const Notation& notation);
  StringRules& strings(const Quoting& quoting);

  GrammarBuilder& builder_;
  size_t respelt_values_ = 0;
  JsonNumbers numbers_;
  ObjectRules objects_;
  /// By their quotes.
  std::map<std::pair<std::string_view, std::string_view>, StringRules> strings_;
  SchemaBudget budget_;
  std::deque<SchemaSet> schemas_;
  std::map<ValueConstraints, NodeId> rules_;
  std::vector<std::pair<ValueConstraints, NodeId>> uncompiled_;
};

}  // namespace reprise::grammar

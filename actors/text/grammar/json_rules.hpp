#pragma once

#include <deque>
#include <map>

#include "actors/text/grammar/json_schema.hpp"
#include "actors/text/grammar/json_strings.hpp"

namespace reprise::grammar {

enum class Spacing : uint8_t {
  /// One space after each comma and colon, as a chat template's `tojson` has it.
  template_style,
  /// Nothing, a space, or a line break and an indent, wherever a printer might put them.
  free,
};

/// Compiles JSON Schemas to rules. All that a rule matches is valid, but not all that is valid matches: for
/// one, required properties come in the order of the schema. The documents must outlive this.
class JsonRules {
 public:
  explicit JsonRules(Builder& builder) : builder_(builder), numbers_(builder), strings_(builder) {}

  /// For the values of `kinds` that satisfy `schema`, or all of them if there is none. Throws an `Error` if
  /// that cannot be enforced.
  Node rule(const std::optional<Json>& schema, Spacing spacing, unsigned kinds = kind::any);

 private:
  using Parts = std::vector<const Schema*>;

  /// All that applies to one value: these schemas, and one of each list of alternatives.
  struct Demands {
    Spacing spacing{};
    unsigned kinds = kind::any;
    Parts parts;
    std::vector<const Schema::Alternatives*> undecided;

    auto operator<=>(const Demands&) const = default;
  };

  struct Member {
    /// For its key and its value.
    Node rule = end;
    bool is_required = false;
  };

  void demand(Demands& demands, const Schema* schema, size_t depth = 0);
  /// Only promises the rule, so that rules can call themselves.
  Node rule_for(const Demands& demands);
  Node compile(Demands demands);
  Node listed_value(const Parts& parts, unsigned kinds);
  Node any_spelling_of(const std::vector<std::string>& values);
  Node string(const Parts& parts);
  Node array(const Parts& parts);
  Node item(const Parts& parts, size_t index);
  Node object(const Parts& parts);
  /// Takes out the optional members, if they are few enough to come in any order.
  static std::vector<Member> take_unordered(std::vector<Member>& members);
  /// `other` is the rule for a member that is not listed, if there may be any.
  Node object_of(std::vector<Member> members, std::optional<Node> other);
  Node property(const Parts& parts, std::optional<std::string_view> name);

  Node gap(Node next);
  Node separator(std::string_view mark, Node next);
  Node enclosed(std::string_view brackets, Node content, bool may_be_empty);

  Builder& builder_;
  size_t respelt_values_ = 0;
  JsonNumbers numbers_;
  JsonStrings strings_;
  SchemaBudget budget_;
  std::deque<SchemaSet> schemas_;
  Spacing spacing_{};
  std::map<Demands, Node> rules_;
  std::vector<std::pair<Demands, Node>> promised_;
  std::optional<Node> gap_;
};

}  // namespace reprise::grammar

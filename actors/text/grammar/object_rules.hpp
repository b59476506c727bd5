#pragma once

#include <optional>
#include <vector>

#include "actors/text/grammar/notation.hpp"

namespace reprise::grammar {

/// Builds the punctuation of objects and arrays in any notation, and the orders that members may come in.
class ObjectRules {
 public:
  struct Member {
    /// Matches the key and the value.
    NodeId rule = end;
    bool is_required = false;
  };

  explicit ObjectRules(GrammarBuilder& builder) : builder_(builder) {}

  /// `other` is the rule for a member that is not listed, if there may be any.
  NodeId object(std::vector<Member> members, std::optional<NodeId> other, bool needs_a_member,
                const Notation& notation);
  /// What follows a key: the colon and a `value`.
  NodeId after_key(NodeId value, const Notation& notation);
  /// A key that is none of `names`, for a notation that cannot escape its keys.
  NodeId bare_key_other_than(const std::vector<std::string_view>& names, const Quoting& quoting);

  NodeId comma(NodeId next, const Notation& notation);
  NodeId closing(std::string_view bracket, const Notation& notation);
  /// `content` ends with the closing bracket.
  NodeId enclosed(std::string_view open, NodeId content, std::string_view close, bool may_be_empty,
                  const Notation& notation);

 private:
  /// Removes and returns the optional members, if they are few enough to be allowed in any order.
  static std::vector<Member> take_unordered(std::vector<Member>& members);
  NodeId gap(NodeId next, const Notation& notation);

  GrammarBuilder& builder_;
  std::optional<NodeId> gap_;
};

}  // namespace reprise::grammar

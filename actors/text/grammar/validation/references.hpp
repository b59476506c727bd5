#pragma once

#include <map>
#include <unordered_map>

#include "actors/text/grammar/validation/json_tree.hpp"

namespace reprise::validation {

/// Resolves references within one schema, by JSON pointer, `$id` and anchor. It fetches nothing.
class References {
 public:
  References(const JsonNode& root, StepBudget& budget) : root_(root), budget_(budget) {}

  /// What a `$ref`, a `$dynamicRef` or a `$recursiveRef` refers to. Throws an `Error` if that is not in the
  /// schema, or would depend on the path that led to the reference.
  const JsonNode& target(const JsonNode& reference);

 private:
  const JsonNode* look_up(const JsonNode& reference);
  void index(const JsonNode& node, std::string_view base);
  /// Returns the base URI of what is inside `schema`.
  std::string_view index_names(const JsonNode& schema, std::string_view base);
  std::string resolve(std::string_view base, std::string_view uri);

  const JsonNode& root_;
  StepBudget& budget_;
  /// Each resource by its URI, and each anchor by that, `#` and its name. Filled for the first reference.
  std::map<std::string, const JsonNode*, std::less<>> named_;
  /// The URI of each resource's root.
  std::unordered_map<const JsonNode*, std::string_view> bases_;
  /// How many schemas have each `$dynamicAnchor`. A `$recursiveAnchor` has the empty name.
  std::map<std::string, size_t, std::less<>> dynamic_anchors_;
  std::unordered_map<const JsonNode*, const JsonNode*> targets_;
};

}  // namespace reprise::validation

#pragma once

#include <optional>

#include "actors/text/reply/reply_rules.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// One of a request's `tools`.
struct OfferedTool {
  std::string_view name;
  std::optional<Json> parameters;
  /// Whether its arguments must satisfy `parameters`.
  bool is_enforced = false;
};

/// A request's structured-output constraints, from `tools`, `tool_choice` and the response schema.
struct ReplyConstraints {
  /// The tools that may be called.
  std::vector<OfferedTool> tools;
  bool requires_call = false;
  /// The prompt offers tools that must not be used.
  bool forbids_calls = false;
  /// The schema of a reply that calls no tool.
  std::optional<Json> response;
};

/// The grammar of the replies that meet `constraints` when parsed by `rules`, or null if every reply does.
/// Throws an `Error` that names what cannot be enforced.
std::shared_ptr<const Grammar> reply_grammar(const ReplyRules& rules, const ReplyConstraints& constraints);

}  // namespace reprise

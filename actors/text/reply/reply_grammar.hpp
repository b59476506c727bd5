#pragma once

#include <optional>

#include "actors/text/reply/reply_rules.hpp"
#include "schema/util/json.hpp"

namespace reprise {

struct OfferedTool {
  std::string_view name;
  std::optional<Json> parameters;
  /// Whether its arguments must satisfy them.
  bool is_enforced = false;
};

/// What a call asks of its replies.
struct Enforcement {
  /// Those that may be called.
  std::vector<OfferedTool> tools;
  bool requires_call = false;
  /// The prompt offers tools that must not be used.
  bool forbids_calls = false;
  /// The schema of a reply that calls nothing.
  std::optional<Json> response;
};

/// The grammar of the replies that meet `enforcement` when they are read by `rules`; null if all do. Throws
/// an `Error` that names what cannot be enforced.
std::shared_ptr<const Grammar> reply_grammar(const ReplyRules& rules, const Enforcement& enforcement);

}  // namespace reprise

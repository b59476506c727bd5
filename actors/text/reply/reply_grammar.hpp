#pragma once

#include "actors/text/reply/reply_rules.hpp"

namespace reprise {

/// The grammar of the replies that `rules` allow, or null if they allow all. Throws an `Error` that names
/// what cannot be enforced.
std::shared_ptr<const Grammar> reply_grammar(const ReplyRules& rules);

}  // namespace reprise

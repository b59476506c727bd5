#pragma once

#include "actors/text/grammar/characters/character_graph.hpp"
#include "actors/text/grammar/syntax/expressions.hpp"

namespace reprise::grammar {

/// The simplified graph of `root`, with no anchors. Only an expression that uses rules makes calls, and it
/// may have no anchors. Throws an `Error` for a rule that is undefined or cannot be followed, and past the
/// limits.
CharacterGraph graph_of(const Expressions& expressions, ExpressionId root, const GraphLimits& bounds);

}  // namespace reprise::grammar

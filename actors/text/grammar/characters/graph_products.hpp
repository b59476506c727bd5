#pragma once

#include "actors/text/grammar/characters/character_graph.hpp"
#include "actors/text/grammar/grammar_builder.hpp"

/// Each of these keeps some of a graph's texts, by running a small automaton beside it. They give simplified
/// graphs, and throw an `Error` past the limits.
namespace reprise::grammar {

/// Replaces the anchors by what they mean. The graph has no calls.
CharacterGraph without_anchors(const CharacterGraph& graph, const GraphLimits& bounds);

/// The texts with so many characters. The graph has no calls.
CharacterGraph with_length(const CharacterGraph& graph, CountRange length, const GraphLimits& bounds);

/// The texts after which `mark` would be the first of its kind. It misses one that spans the start or the end
/// of a call.
CharacterGraph without_mark(const CharacterGraph& graph, std::u32string_view mark, const GraphLimits& bounds);

}  // namespace reprise::grammar

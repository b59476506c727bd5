#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "actors/text/grammar/characters/character_set.hpp"
#include "actors/text/grammar/text_budget.hpp"

namespace reprise::grammar {

/// A set of texts, as a pushdown automaton over characters. It is the form between an expression and a
/// `Grammar`'s bytes, in which lengths can be counted and sizes checked, whatever the quoting.
struct CharacterGraph {
  using State = uint32_t;
  /// To reach this state is to return from a call or, outside all calls, to have a whole text.
  static constexpr State accept = 0;

  struct Edge {
    enum class Kind : uint8_t { jump, character, call, at_start, at_end };

    Kind kind = Kind::jump;
    State target = accept;
    /// A character's place in `sets`, or the number of the rule that is called.
    uint32_t label = 0;
    /// Where that rule starts.
    State callee = accept;

    auto operator<=>(const Edge&) const = default;
  };

  /// Of a simplified graph.
  bool matches_nothing() const { return start != accept && edges[start].empty(); }

  /// By the state that they leave.
  std::vector<std::vector<Edge>> edges{1};
  std::vector<CharacterSet> sets;
  State start = accept;
};

/// What the making of a graph may take. Both methods throw an `Error` past that.
struct GraphLimits {
  CharacterGraph::State add_state(CharacterGraph& graph) const;
  void add_edge(CharacterGraph& graph, CharacterGraph::State from, const CharacterGraph::Edge& edge) const;

  size_t states;
  TextBudget& budget;
};

/// The same texts, without the states that lead nowhere or only jump on. A call that ends its rule becomes a
/// jump, so tail recursion does not grow the stack.
CharacterGraph simplified(CharacterGraph graph);

/// A rule that can call itself before it has taken a character, which no automaton can follow.
std::optional<uint32_t> left_recursive_rule(const CharacterGraph& graph);

/// For each state of a simplified graph, whether it is known to take plain text, as `Grammar::Node` has it.
std::vector<bool> plain_states(const CharacterGraph& graph);

}  // namespace reprise::grammar

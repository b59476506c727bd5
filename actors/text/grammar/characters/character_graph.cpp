#include "actors/text/grammar/characters/character_graph.hpp"

#include <algorithm>
#include <bitset>
#include <numeric>
#include <utility>

#include "actors/text/grammar/characters/components.hpp"
#include "schema/grammar.hpp"

namespace reprise::grammar {
namespace {

using GraphState = CharacterGraph::State;
using GraphEdge = CharacterGraph::Edge;

/// For each state, whether `accept` can be reached from it by edges that are usable.
std::vector<bool> states_that_finish(const CharacterGraph& graph, const auto& is_usable) {
  std::vector<std::vector<std::pair<GraphState, const GraphEdge*>>> dependents(graph.edges.size());
  for (GraphState from = 0; from < graph.edges.size(); ++from) {
    for (const GraphEdge& edge : graph.edges[from]) {
      if (!is_usable(edge)) continue;
      dependents[edge.target].emplace_back(from, &edge);
      if (edge.callee != CharacterGraph::accept) dependents[edge.callee].emplace_back(from, &edge);
    }
  }
  std::vector<bool> finishes(graph.edges.size());
  finishes[CharacterGraph::accept] = true;
  for (std::vector<GraphState> pending{CharacterGraph::accept}; !pending.empty();) {
    const GraphState state = pending.back();
    pending.pop_back();
    for (const auto& [from, edge] : dependents[state]) {
      if (finishes[from] || !finishes[edge->target] || !finishes[edge->callee]) continue;
      finishes[from] = true;
      pending.push_back(from);
    }
  }
  return finishes;
}

void drop_dead_edges(CharacterGraph& graph) {
  const auto is_usable = [&](const GraphEdge& edge) {
    return edge.kind != GraphEdge::Kind::character || !graph.sets[edge.label].empty();
  };
  const std::vector<bool> finishes = states_that_finish(graph, is_usable);
  for (std::vector<GraphEdge>& edges : graph.edges) {
    std::erase_if(edges, [&](const GraphEdge& edge) {
      return !is_usable(edge) || !finishes[edge.target] || !finishes[edge.callee];
    });
    std::ranges::sort(edges);
    edges.erase(std::ranges::unique(edges).begin(), edges.end());
  }
}

/// For each state, the first from there that does more than jump on. With no dead edges, there is one.
std::vector<GraphState> ends_of_jumps(const CharacterGraph& graph) {
  std::vector<GraphState> ends(graph.edges.size());
  for (GraphState state = 0; const std::vector<GraphEdge>& edges : graph.edges) {
    ends[state] = edges.size() == 1 && edges[0].kind == GraphEdge::Kind::jump ? edges[0].target : state;
    ++state;
  }
  for (GraphState state = 0; state < ends.size(); ++state) {
    GraphState last = state;
    while (ends[last] != last) last = ends[last];
    for (GraphState passed = state; passed != last;) passed = std::exchange(ends[passed], last);
  }
  return ends;
}

/// A bit for each ASCII character, and one for all the others. Those that are not plain text are always set.
using PlainCoverage = std::bitset<129>;

PlainCoverage plain_coverage(const CharacterSet& set) {
  PlainCoverage coverage;
  for (char32_t character = 0; character < 128; ++character)
    coverage[character] = character < ' ' || character == '"' || character == '\\' || set.contains(character);
  return coverage.set(
      128, set.contains(CharacterSet::last_code_point) && set.contains(CharacterSet::beyond_ascii()));
}

/// Adds the states that jump to those of `states`.
void add_jump_sources(std::vector<bool>& states, const std::vector<std::vector<GraphState>>& jump_sources) {
  std::vector<GraphState> pending;
  for (GraphState state = 0; state < states.size(); ++state) {
    if (states[state]) pending.push_back(state);
  }
  while (!pending.empty()) {
    const GraphState state = pending.back();
    pending.pop_back();
    for (const GraphState source : jump_sources[state]) {
      if (!states[source]) pending.push_back(source);
      states[source] = true;
    }
  }
}

}  // namespace

GraphState GraphLimits::add_state(CharacterGraph& graph) const {
  if (graph.edges.size() >= states)
    throw Error::invalid(fmt::format("it is too large: it takes over {} states", states));
  graph.edges.emplace_back();
  return static_cast<GraphState>(graph.edges.size() - 1);
}

void GraphLimits::add_edge(CharacterGraph& graph, GraphState from, const GraphEdge& edge) const {
  budget.spend(1);
  graph.edges[from].push_back(edge);
}

CharacterGraph simplified(CharacterGraph graph) {
  drop_dead_edges(graph);
  const std::vector<GraphState> ends = ends_of_jumps(graph);
  constexpr GraphState unnumbered = UINT32_MAX;
  std::vector<GraphState> numbers(graph.edges.size(), unnumbered);
  numbers[CharacterGraph::accept] = CharacterGraph::accept;
  std::vector<GraphState> kept{CharacterGraph::accept};
  const auto keep = [&](GraphState state) {
    GraphState& number = numbers[ends[state]];
    if (number == unnumbered) {
      number = static_cast<GraphState>(kept.size());
      kept.push_back(ends[state]);
    }
    return number;
  };
  CharacterGraph result{.sets = std::move(graph.sets), .start = keep(graph.start)};
  while (result.edges.size() < kept.size()) {
    result.edges.push_back(std::move(graph.edges[kept[result.edges.size()]]));
    for (GraphEdge& edge : result.edges.back()) {
      edge.target = keep(edge.target);
      edge.callee = keep(edge.callee);
      if (edge.kind == GraphEdge::Kind::call && edge.target == CharacterGraph::accept)
        edge = {.target = edge.callee};
    }
  }
  return result;
}

std::optional<uint32_t> left_recursive_rule(const CharacterGraph& graph) {
  const auto takes_no_character = [](const GraphEdge& edge) {
    return edge.kind != GraphEdge::Kind::character;
  };
  const std::vector<bool> is_nullable = states_that_finish(graph, takes_no_character);
  std::vector<std::vector<GraphState>> successors(graph.edges.size());
  for (GraphState from = 0; from < graph.edges.size(); ++from) {
    for (const GraphEdge& edge : graph.edges[from]) {
      if (edge.kind == GraphEdge::Kind::call) successors[from].push_back(edge.callee);
      if (takes_no_character(edge) && is_nullable[edge.callee]) successors[from].push_back(edge.target);
    }
  }
  const std::vector<uint32_t> components = components_of(successors);
  for (GraphState from = 0; from < graph.edges.size(); ++from) {
    for (const GraphEdge& edge : graph.edges[from]) {
      if (edge.kind == GraphEdge::Kind::call && components[edge.callee] == components[from])
        return edge.label;
    }
  }
  return std::nullopt;
}

std::vector<bool> plain_states(const CharacterGraph& graph) {
  std::vector<PlainCoverage> coverages(graph.sets.size());
  std::ranges::transform(graph.sets, coverages.begin(), plain_coverage);
  std::vector<std::vector<GraphState>> jump_sources(graph.edges.size());
  for (GraphState from = 0; from < graph.edges.size(); ++from) {
    for (const GraphEdge& edge : graph.edges[from]) {
      if (edge.kind == GraphEdge::Kind::jump) jump_sources[edge.target].push_back(from);
    }
  }
  // After each round, the states that take any plain text that is one character longer.
  std::vector<bool> plain(graph.edges.size(), true);
  for (uint32_t round = 0; round < Grammar::plain_characters; ++round) {
    std::vector<bool> longer(plain.size());
    for (GraphState from = 0; from < plain.size(); ++from) {
      PlainCoverage covered;
      for (const GraphEdge& edge : graph.edges[from]) {
        if (edge.kind == GraphEdge::Kind::character && plain[edge.target]) covered |= coverages[edge.label];
      }
      longer[from] = covered.all();
    }
    add_jump_sources(longer, jump_sources);
    if (std::exchange(plain, longer) == longer) break;
  }
  return plain;
}

}  // namespace reprise::grammar

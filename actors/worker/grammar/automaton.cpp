#include "actors/worker/grammar/automaton.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise {
namespace {

/// About what a `std::map` adds to an entry.
constexpr size_t map_entry_bytes = 48;

bool is_well_formed(const Grammar& grammar) {
  const size_t nodes = grammar.nodes.size();
  const auto stays_inside = [&](const Grammar::Edge& edge) {
    return edge.rule < nodes && edge.target < nodes;
  };
  return grammar.start < nodes && std::ranges::all_of(grammar.edges, stays_inside) &&
         std::ranges::is_sorted(grammar.nodes, {}, &Grammar::Node::first_edge) &&
         grammar.nodes.back().first_edge <= grammar.edges.size();
}

}  // namespace

Automaton::Automaton(std::shared_ptr<const Grammar> grammar) : grammar_(std::move(grammar)) {
  if (!is_well_formed(*grammar_)) throw Error(Remedy::report_bug, "the job's grammar is damaged");
  // Growing the table would copy megabytes in the middle of a mask. Pages that are not used cost nothing.
  transitions_.reserve(limits::grammar_cache_bytes / sizeof(transitions_[0]));
  intern({});
}

Automaton::State Automaton::next(State state, std::string_view bytes) {
  for (const char byte : bytes) state = next(state, static_cast<uint8_t>(byte));
  return state;
}

Automaton::State Automaton::find_next(State state, uint8_t byte) {
  // The bytes around this one that take the same edges.
  int first = 0;
  int last = UINT8_MAX;
  std::vector<Parse> moved;
  for (const Parse parse : states_[state].parses) {
    for (const Grammar::Edge& edge : grammar_->edges_of(parse.node)) {
      if (edge.is_call()) continue;
      if (byte < edge.first) {
        last = std::min(last, edge.first - 1);
      } else if (byte > edge.last) {
        first = std::max(first, edge.last + 1);
      } else {
        first = std::max<int>(first, edge.first);
        last = std::min<int>(last, edge.last);
        moved.push_back({edge.target, parse.stack});
      }
    }
  }
  const State found = state_of(std::move(moved));
  std::fill_n(transitions_[state].begin() + first, last - first + 1, found);
  return found;
}

/// Follows every call and return that needs no byte.
Automaton::State Automaton::state_of(std::vector<Parse> pending) {
  StateInfo info;
  std::set<Parse> seen;
  for (size_t index = 0; index < pending.size() && seen.size() < limits::grammar_nodes; ++index) {
    const Parse parse = pending[index];
    if (!seen.insert(parse).second) continue;
    info.distance = std::min(info.distance, distance_of(parse));
    info.takes_plain_text |= grammar_->nodes[parse.node].takes_plain_text;
    info.is_past_limits |= stacks_[parse.stack].depth > limits::grammar_depth;
    if (!std::ranges::all_of(grammar_->edges_of(parse.node), &Grammar::Edge::is_call))
      info.parses.push_back(parse);
    follow_calls(parse, pending);
  }
  std::ranges::stable_sort(info.parses, {}, [&](Parse parse) { return distance_of(parse); });
  if (info.parses.size() > limits::grammar_readings) {
    info.parses.resize(limits::grammar_readings);
    info.is_past_limits = true;
  }
  return intern(std::move(info));
}

void Automaton::follow_calls(Parse parse, std::vector<Parse>& pending) {
  if (parse.node == Grammar::end && parse.stack != no_stack) pending.push_back(stacks_[parse.stack].top);
  for (const Grammar::Edge& edge : grammar_->edges_of(parse.node)) {
    if (!edge.is_call()) continue;
    if (edge.rule == Grammar::end) {
      pending.push_back({edge.target, parse.stack});
    } else {
      pending.push_back({edge.rule, push({edge.target, parse.stack})});
    }
  }
}

Automaton::State Automaton::intern(StateInfo info) {
  const auto [known, is_new] = state_numbers_.try_emplace(info, static_cast<State>(states_.size()));
  if (is_new) {
    memory_bytes_ += sizeof(transitions_[0]) + map_entry_bytes +
                     2 * (sizeof(StateInfo) + std::span(info.parses).size_bytes());
    states_.push_back(std::move(info));
    transitions_.emplace_back().fill(unknown);
  }
  return known->second;
}

uint32_t Automaton::push(Parse top) {
  const auto [known, is_new] = stack_numbers_.try_emplace(top, static_cast<uint32_t>(stacks_.size()));
  if (is_new) {
    memory_bytes_ += sizeof(Stack) + map_entry_bytes;
    stacks_.push_back({top, stacks_[top.stack].depth + 1, distance_of(top)});
  }
  return known->second;
}

Automaton::State Automaton::adopt(const Automaton& other, State theirs) {
  StateInfo info = other.states_[theirs];
  for (Parse& parse : info.parses) parse.stack = adopt_stack(other, parse.stack);
  return intern(std::move(info));
}

uint32_t Automaton::adopt_stack(const Automaton& other, uint32_t theirs) {
  std::vector<uint32_t> nodes;
  for (; theirs != no_stack; theirs = other.stacks_[theirs].top.stack)
    nodes.push_back(other.stacks_[theirs].top.node);
  uint32_t stack = no_stack;
  for (const uint32_t node : nodes | std::views::reverse) stack = push({node, stack});
  return stack;
}

}  // namespace reprise

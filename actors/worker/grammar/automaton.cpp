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
/// The parses that one state may list on its way. Each parse of a merged stack can bring a thousand more.
constexpr size_t listed_parses = 4 * limits::grammar_edges;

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
    if (pending.size() < listed_parses) follow_calls(parse, pending);
  }
  info.is_past_limits |= pending.size() >= listed_parses;
  merge_parses(info);
  info.is_past_limits |= keep_nearest(info.parses);
  return intern(std::move(info));
}

bool Automaton::keep_nearest(std::vector<Parse>& parses) const {
  std::ranges::stable_sort(parses, {}, [&](Parse parse) { return distance_of(parse); });
  if (parses.size() <= limits::grammar_readings) return false;
  parses.resize(limits::grammar_readings);
  return true;
}

void Automaton::merge_parses(StateInfo& info) {
  const auto place = [](Parse parse) { return std::pair(parse.node, parse.stack == no_stack); };
  std::ranges::stable_sort(info.parses, {}, place);
  const auto have_one_place = [&](Parse left, Parse right) { return place(left) == place(right); };
  std::vector<Parse> merged;
  size_t listed = 0;
  for (const auto same : info.parses | std::views::chunk_by(have_one_place)) {
    merged.push_back(same.front());
    if (same.size() == 1 || listed >= listed_parses) continue;
    std::vector<Parse> tops;
    for (const Parse parse : same) {
      if (listed + tops.size() < listed_parses) append_tops(parse.stack, tops);
    }
    listed += tops.size();
    std::set<Parse> seen;
    std::erase_if(tops, [&](Parse top) { return !seen.insert(top).second; });
    info.is_past_limits |= keep_nearest(tops);
    uint32_t stack = no_stack;
    for (const Parse top : tops | std::views::reverse) stack = push(top, stack);
    merged.back().stack = stack;
  }
  info.parses = std::move(merged);
  info.is_past_limits |= listed >= listed_parses;
}

void Automaton::append_tops(uint32_t stack, std::vector<Parse>& tops) const {
  for (; stack != no_stack; stack = stacks_[stack].others) tops.push_back(stacks_[stack].top);
}

void Automaton::follow_calls(Parse parse, std::vector<Parse>& pending) {
  if (parse.node == Grammar::end) append_tops(parse.stack, pending);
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

uint32_t Automaton::push(Parse top, uint32_t others) {
  const auto [known, is_new] =
      stack_numbers_.try_emplace({top, others}, static_cast<uint32_t>(stacks_.size()));
  if (is_new) {
    memory_bytes_ += sizeof(Stack) + map_entry_bytes;
    const uint64_t distance = others == no_stack ? UINT64_MAX : stacks_[others].distance;
    stacks_.push_back({top, others, std::max(stacks_[top.stack].depth + 1, stacks_[others].depth),
                       std::min(distance_of(top), distance)});
  }
  return known->second;
}

Automaton::State Automaton::adopt(const Automaton& other, State theirs) {
  StateInfo info = other.states_[theirs];
  // A stack is made after its parts, so one pass down finds those in use, and one pass up copies them.
  std::vector<bool> is_used(other.stacks_.size());
  for (const Parse parse : info.parses) is_used[parse.stack] = true;
  for (size_t index = is_used.size(); index-- > 1;) {
    const Stack& stack = other.stacks_[index];
    if (is_used[index]) is_used[stack.top.stack] = is_used[stack.others] = true;
  }
  std::vector<uint32_t> ours(is_used.size(), no_stack);
  for (size_t index = 1; index < ours.size(); ++index) {
    const Stack& stack = other.stacks_[index];
    if (is_used[index]) ours[index] = push({stack.top.node, ours[stack.top.stack]}, ours[stack.others]);
  }
  for (Parse& parse : info.parses) parse.stack = ours[parse.stack];
  return intern(std::move(info));
}

}  // namespace reprise

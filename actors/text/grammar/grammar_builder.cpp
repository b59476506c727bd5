#include "actors/text/grammar/grammar_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <ranges>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::grammar {
namespace {

/// The distance of a node from which no reply of any possible length gets to the end.
constexpr uint32_t unreachable_distance = limits::model_context_tokens;

uint32_t distance_along(const Grammar::Edge& edge, const std::vector<uint32_t>& distances) {
  return (edge.is_call() ? distances[edge.rule] : 1) + distances[edge.target];
}

Error too_large(size_t max, std::string_view things) {
  return Error::invalid(
      fmt::format("the grammar is too large to enforce: it has more than {} {}", max, things));
}

}  // namespace

NodeId GrammarBuilder::node() {
  if (nodes_.size() == limits::grammar_nodes) throw too_large(limits::grammar_nodes, "nodes");
  nodes_.emplace_back();
  return static_cast<NodeId>(nodes_.size() - 1);
}

void GrammarBuilder::add(NodeId from, const Grammar::Edge& edge) {
  if (++edges_ > limits::grammar_edges) throw too_large(limits::grammar_edges, "edges");
  nodes_[from].edges.push_back(edge);
}

void GrammarBuilder::add_bytes(NodeId from, uint8_t first, uint8_t last, NodeId next) {
  if (first <= last) add(from, {.first = first, .last = last, .target = next});
}

NodeId GrammarBuilder::bytes(uint8_t first, uint8_t last, NodeId next) {
  const NodeId start = node();
  add_bytes(start, first, last, next);
  return start;
}

NodeId GrammarBuilder::text(std::string_view literal, NodeId next) {
  for (size_t index = literal.size(); index-- > 0;) next = bytes(literal[index], literal[index], next);
  return next;
}

NodeId GrammarBuilder::call(NodeId rule, NodeId next) {
  const NodeId start = node();
  add_call(start, rule, next);
  return start;
}

NodeId GrammarBuilder::either(const std::vector<NodeId>& options) {
  const NodeId start = node();
  for (const NodeId option : options) add_jump(start, option);
  return start;
}

NodeId GrammarBuilder::one_of(const std::vector<std::pair<std::string, NodeId>>& texts) {
  const NodeId start = node();
  add_texts(start, texts);
  return start;
}

void GrammarBuilder::add_texts(NodeId from, const std::vector<std::pair<std::string, NodeId>>& texts) {
  std::map<std::pair<NodeId, char>, NodeId> children;
  for (const auto& [literal, next] : texts) {
    if (literal.empty()) {
      add_jump(from, next);
      continue;
    }
    NodeId at = from;
    for (const char byte : std::string_view(literal).substr(0, literal.size() - 1)) {
      const auto [child, is_new] = children.try_emplace({at, byte});
      if (is_new) add_bytes(at, byte, byte, child->second = node());
      at = child->second;
    }
    add_bytes(at, literal.back(), literal.back(), next);
  }
}

NodeId GrammarBuilder::text_until(const std::vector<std::pair<std::string_view, NodeId>>& marks,
                                  bool may_end_before) {
  // A node for each part of a mark that the text may end with, and the bytes that continue that part.
  std::map<std::string_view, std::pair<NodeId, std::map<uint8_t, NodeId>>> partial;
  for (auto [mark, next] : marks) {
    for (size_t length = mark.size(); length-- > 0;) {
      const auto [entry, is_new] = partial.try_emplace(mark.substr(0, length));
      auto& [from, continuations] = entry->second;
      if (is_new) from = node();
      continuations[mark[length]] = std::exchange(next, from);
    }
  }
  const auto [start, restart] = partial.at("");
  for (auto& [from, continuations] : partial | std::views::values) {
    continuations.insert(restart.begin(), restart.end());
    add_every_byte(from, continuations, start);
    if (may_end_before) add_jump(from, end);
  }
  return start;
}

void GrammarBuilder::add_every_byte(NodeId from, const std::map<uint8_t, NodeId>& special, NodeId otherwise) {
  uint8_t first = 0;
  for (const auto& [byte, next] : special) {
    add_bytes(from, first, byte - 1, otherwise);
    add_bytes(from, byte, byte, next);
    first = byte + 1;
  }
  add_bytes(from, first, UINT8_MAX, otherwise);
}

bool GrammarBuilder::can_spare(const GrammarBuilder& other) const {
  return nodes_.size() + other.nodes_.size() <= limits::grammar_nodes / 2 &&
         edges_ + other.edges_ <= limits::grammar_edges / 2;
}

/// Dijkstra's algorithm, from the end backwards. A call counts once its rule and its target are both settled.
std::vector<uint32_t> GrammarBuilder::distances() const {
  std::vector<std::vector<std::pair<NodeId, const Grammar::Edge*>>> dependents(nodes_.size());
  for (NodeId from = 0; from < nodes_.size(); ++from) {
    for (const Grammar::Edge& edge : nodes_[from].edges) {
      dependents[edge.target].emplace_back(from, &edge);
      if (edge.rule != end) dependents[edge.rule].emplace_back(from, &edge);
    }
  }
  std::vector<uint32_t> settled(nodes_.size(), unreachable_distance);
  using Candidate = std::pair<uint32_t, NodeId>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  for (candidates.emplace(0, end); !candidates.empty();) {
    const auto [distance, nearest] = candidates.top();
    candidates.pop();
    if (distance >= settled[nearest]) continue;
    settled[nearest] = distance;
    for (const auto& [from, edge] : dependents[nearest])
      candidates.emplace(distance_along(*edge, settled), from);
  }
  return settled;
}

std::optional<Grammar> GrammarBuilder::finish(NodeId start) const {
  const std::vector<uint32_t> distance = distances();
  if (distance[start] == unreachable_distance) return std::nullopt;
  Grammar grammar{.start = start};
  for (NodeId index = 0; const PendingNode& pending : nodes_) {
    grammar.nodes.push_back(
        {static_cast<uint32_t>(grammar.edges.size()), distance[index++], pending.takes_plain_text});
    for (const Grammar::Edge& edge : pending.edges) {
      if (distance_along(edge, distance) < unreachable_distance) grammar.edges.push_back(edge);
    }
  }
  return grammar;
}

}  // namespace reprise::grammar

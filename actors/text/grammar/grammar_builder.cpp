#include "actors/text/grammar/grammar_builder.hpp"

#include <fmt/format.h>

#include <map>
#include <queue>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::grammar {
namespace {

/// The distance of a node from which no reply of any possible length gets to the end.
constexpr uint32_t out_of_reach = limits::model_context_tokens;

uint32_t distance_along(const Grammar::Edge& edge, const std::vector<uint32_t>& distances) {
  return (edge.is_call() ? distances[edge.rule] : 1) + distances[edge.target];
}

Error too_large(size_t most, std::string_view things) {
  return Error::invalid(
      fmt::format("the schemas are too large to enforce: their grammar has more than {} {}", most, things));
}

}  // namespace

Node Builder::node() {
  if (nodes_.size() == limits::grammar_nodes) throw too_large(limits::grammar_nodes, "nodes");
  nodes_.emplace_back();
  return static_cast<Node>(nodes_.size() - 1);
}

void Builder::add(Node from, const Grammar::Edge& edge) {
  if (++edges_ > limits::grammar_edges) throw too_large(limits::grammar_edges, "edges");
  nodes_[from].edges.push_back(edge);
}

void Builder::add_bytes(Node from, uint8_t first, uint8_t last, Node next) {
  if (first <= last) add(from, {.first = first, .last = last, .target = next});
}

Node Builder::bytes(uint8_t first, uint8_t last, Node next) {
  const Node start = node();
  add_bytes(start, first, last, next);
  return start;
}

Node Builder::text(std::string_view literal, Node next) {
  for (size_t index = literal.size(); index-- > 0;) next = bytes(literal[index], literal[index], next);
  return next;
}

Node Builder::call(Node rule, Node next) {
  const Node start = node();
  add_call(start, rule, next);
  return start;
}

Node Builder::either(const std::vector<Node>& options) {
  const Node start = node();
  for (const Node option : options) add_jump(start, option);
  return start;
}

Node Builder::one_of(const std::vector<std::pair<std::string, Node>>& texts) {
  const Node start = node();
  std::map<std::pair<Node, char>, Node> children;
  for (const auto& [literal, next] : texts) {
    Node at = start;
    for (const char byte : literal) {
      const auto [child, is_new] = children.try_emplace({at, byte});
      if (is_new) add_bytes(at, byte, byte, child->second = node());
      at = child->second;
    }
    add_jump(at, next);
  }
  return start;
}

/// Dijkstra's algorithm, from the end backwards. A call counts once its rule and its target are both settled.
std::vector<uint32_t> Builder::distances() const {
  std::vector<std::vector<std::pair<Node, const Grammar::Edge*>>> dependents(nodes_.size());
  for (Node from = 0; from < nodes_.size(); ++from) {
    for (const Grammar::Edge& edge : nodes_[from].edges) {
      dependents[edge.target].emplace_back(from, &edge);
      if (edge.rule != end) dependents[edge.rule].emplace_back(from, &edge);
    }
  }
  std::vector<uint32_t> settled(nodes_.size(), out_of_reach);
  using Candidate = std::pair<uint32_t, Node>;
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

std::optional<Grammar> Builder::finish(Node start) const {
  const std::vector<uint32_t> distance = distances();
  if (distance[start] == out_of_reach) return std::nullopt;
  Grammar grammar{.start = start};
  for (Node index = 0; const Draft& draft : nodes_) {
    grammar.nodes.push_back(
        {static_cast<uint32_t>(grammar.edges.size()), distance[index++], draft.takes_plain_text});
    for (const Grammar::Edge& edge : draft.edges) {
      if (distance_along(edge, distance) < out_of_reach) grammar.edges.push_back(edge);
    }
  }
  return grammar;
}

}  // namespace reprise::grammar

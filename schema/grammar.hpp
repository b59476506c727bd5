#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "schema/token.hpp"

namespace reprise {

/// The replies that a job may give, as a pushdown automaton over bytes. A session compiles it, and a worker
/// turns it into token masks. From every node that can be reached, the end can be reached.
struct Grammar {
  /// To reach this node is to return from a rule or, outside all rules, to have a whole reply.
  static constexpr uint32_t end = 0;
  /// See `Node::takes_plain_text`.
  static constexpr uint32_t plain_characters = 24;

  struct Edge {
    /// A byte from `first` to `last` leads to `target`. If there is no such byte, the edge is a call: the
    /// rule that starts at the node `rule` is matched on the way. So a call of `end` is a jump.
    uint8_t first = 1;
    uint8_t last = 0;
    uint32_t rule = end;
    uint32_t target = end;

    bool is_call() const { return first > last; }
    bool operator==(const Edge&) const = default;
  };

  struct Node {
    /// Its edges stop where those of the next node start.
    uint32_t first_edge = 0;
    /// The fewest bytes from here to `end`.
    uint32_t distance = 0;
    /// Any `plain_characters` characters that a JSON string need not escape may follow. Most tokens are
    /// such text, so a mask need not try them.
    bool takes_plain_text = false;

    bool operator==(const Node&) const = default;
  };

  std::span<const Edge> edges_of(uint32_t node) const {
    const size_t stop = node + 1 < nodes.size() ? nodes[node + 1].first_edge : edges.size();
    return std::span(edges).first(stop).subspan(nodes[node].first_edge);
  }

  bool operator==(const Grammar&) const = default;

  std::vector<Node> nodes;
  std::vector<Edge> edges;
  uint32_t start = end;
  /// The control tokens that count as their text. No other is allowed, but to end a whole reply.
  Tokens markers;
};

}  // namespace reprise

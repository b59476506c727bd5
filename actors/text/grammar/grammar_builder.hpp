#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "actors/text/grammar/text_budget.hpp"
#include "schema/grammar.hpp"

namespace reprise::grammar {

using NodeId = uint32_t;
inline constexpr NodeId end = Grammar::end;

struct CountRange {
  uint32_t min = 0;
  std::optional<uint32_t> max;
};

/// Builds a `Grammar` for structured output, mostly from right to left: each method takes the node that
/// follows its piece, and returns the node where the piece starts. A piece that is followed by `end` is a
/// rule. Throws an `Error` past the size limits.
class GrammarBuilder {
 public:
  /// A new node with no edges, which matches nothing yet.
  NodeId node();
  void add_bytes(NodeId from, uint8_t first, uint8_t last, NodeId next);
  void add_jump(NodeId from, NodeId next) { add(from, {.target = next}); }
  void add_call(NodeId from, NodeId rule, NodeId next) { add(from, {.rule = rule, .target = next}); }
  /// Several texts, each with its own next node. They are stored as a trie.
  void add_texts(NodeId from, const std::vector<std::pair<std::string, NodeId>>& texts);
  void mark_plain(NodeId node) { nodes_[node].takes_plain_text = true; }

  NodeId bytes(uint8_t first, uint8_t last, NodeId next);
  NodeId text(std::string_view literal, NodeId next);
  NodeId call(NodeId rule, NodeId next);
  NodeId either(const std::vector<NodeId>& options);
  NodeId optional_text(std::string_view literal, NodeId next) { return either({next, text(literal, next)}); }
  NodeId one_of(const std::vector<std::pair<std::string, NodeId>>& texts);
  /// Any text up to and including the first of several marks, each with its own next node. They must all
  /// start with the same byte, and have it only there. With `may_end_before`, the text may also end without
  /// one.
  NodeId text_until(const std::vector<std::pair<std::string_view, NodeId>>& marks,
                    bool may_end_before = false);
  /// An edge for every byte: to its node in `special`, or else to `otherwise`.
  void add_every_byte(NodeId from, const std::map<uint8_t, NodeId>& special, NodeId otherwise);

  size_t edges() const { return edges_; }
  /// Whether as much as `other` has would still leave half of the limits, for what cannot be done without.
  bool can_spare(const GrammarBuilder& other) const;
  TextBudget& text_budget() { return text_budget_; }

  /// Drops the edges that cannot reach `end`. Returns `nullopt` if no text matches `start`.
  std::optional<Grammar> finish(NodeId start) const;

 private:
  struct PendingNode {
    std::vector<Grammar::Edge> edges;
    bool takes_plain_text = false;
  };

  void add(NodeId from, const Grammar::Edge& edge);
  std::vector<uint32_t> distances() const;

  /// The first is `end`.
  std::vector<PendingNode> nodes_{1};
  size_t edges_ = 0;
  TextBudget text_budget_;
};

}  // namespace reprise::grammar

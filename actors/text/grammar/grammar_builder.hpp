#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/grammar.hpp"

namespace reprise::grammar {

using Node = uint32_t;
inline constexpr Node end = Grammar::end;

/// Makes a `Grammar`, mostly from right to left: a piece is given the node that follows it, and returns the
/// node where it starts. A piece that is followed by `end` is a rule. Throws an `Error` past the limits.
class Builder {
 public:
  /// With no edges yet, so that nothing matches it.
  Node node();
  void add_bytes(Node from, uint8_t first, uint8_t last, Node next);
  void add_jump(Node from, Node next) { add(from, {.target = next}); }
  void add_call(Node from, Node rule, Node next) { add(from, {.rule = rule, .target = next}); }
  void mark_plain(Node node) { nodes_[node].takes_plain_text = true; }

  Node bytes(uint8_t first, uint8_t last, Node next);
  Node text(std::string_view literal, Node next);
  Node call(Node rule, Node next);
  Node either(const std::vector<Node>& options);
  Node optional_text(std::string_view literal, Node next) { return either({next, text(literal, next)}); }
  /// One of several texts, each with its own sequel. They share their beginnings.
  Node one_of(const std::vector<std::pair<std::string, Node>>& texts);

  /// Leaves out the edges that lead nowhere. Nothing if no text matches `start`.
  std::optional<Grammar> finish(Node start) const;

 private:
  struct Draft {
    std::vector<Grammar::Edge> edges;
    bool takes_plain_text = false;
  };

  void add(Node from, const Grammar::Edge& edge);
  std::vector<uint32_t> distances() const;

  /// The first is `end`.
  std::vector<Draft> nodes_{1};
  size_t edges_ = 0;
};

}  // namespace reprise::grammar

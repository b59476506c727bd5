#pragma once

#include <functional>

#include "actors/text/grammar/characters/character_graph.hpp"
#include "actors/text/grammar/characters/character_rules.hpp"
#include "actors/text/grammar/repeats.hpp"

namespace reprise::grammar {

/// How a string is written.
struct Quoting {
  std::string_view open;
  std::string_view close;
  /// As in JSON. If not, each character stands for itself, and the string cannot contain `close`, with or
  /// without the line break that `close` may start with.
  bool is_escaped = false;
};

inline constexpr Quoting json_quoting{"\"", "\"", true};

/// Builds rules for strings in valid UTF-8, with their quotes. Lengths count characters, whether escaped or
/// not.
class StringRules {
 public:
  using GraphMaker = std::function<CharacterGraph(const GraphLimits&)>;

  StringRules(GrammarBuilder& builder, Quoting quoting);

  GrammarBuilder& builder() { return builder_; }

  /// If the string must avoid its closing quote, lengths are kept only as `string_if_room` keeps them.
  NodeId string(uint32_t min_characters = 0, std::optional<uint32_t> max_characters = {});
  /// An escaped string that is none of `names`: the key of a property that a schema does not list.
  NodeId string_other_than(const std::vector<std::string_view>& names);
  /// The texts of a simplified graph with no anchors. Throws an `Error` past the limits.
  NodeId string_of(const CharacterGraph& graph, const GraphLimits& bounds);
  /// The same, of `length`, for the graph of `pattern`, which has no calls. It drops the maximum and then the
  /// minimum if they take many nodes. It gives nothing if `make_graph` throws an `Error`, or the graph would
  /// leave too few nodes for the rest of the grammar.
  std::optional<NodeId> string_if_room(std::string_view pattern, CountRange length,
                                       const GraphMaker& make_graph);

 private:
  /// The most states of a pattern's graph, and of one with lengths, where each may need a mask of its own.
  static constexpr size_t pattern_states = limits::grammar_nodes / 4;
  static constexpr size_t counted_states = 4096;

  NodeId string_avoiding_mark(CountRange length);
  CharacterGraph writable(CharacterGraph graph, const GraphLimits& bounds) const;
  std::optional<NodeId> add_if_room(CountRange length, const GraphMaker& make_graph);
  NodeId add(const CharacterGraph& graph);
  Repeats& repeats();
  NodeId any_character() { return characters_.rule(CharacterSet::all()); }
  NodeId closing_quote();

  GrammarBuilder& builder_;
  Quoting quoting_;
  /// What a string cannot contain, or empty.
  std::u32string mark_;
  CharacterRules characters_;
  std::optional<Repeats> repeats_;
  std::optional<NodeId> closing_quote_;
  std::optional<NodeId> any_without_mark_;
  /// By pattern and length.
  std::map<std::tuple<std::string, uint32_t, std::optional<uint32_t>>, std::optional<NodeId>> patterns_;
};

}  // namespace reprise::grammar

#include "actors/text/grammar/string_rules.hpp"

#include "actors/text/grammar/characters/graph_products.hpp"

namespace reprise::grammar {
namespace {

std::u32string mark_of(Quoting quoting) {
  if (quoting.is_escaped) return {};
  const bool has_line_break = quoting.close.size() > 1 && quoting.close.starts_with('\n');
  return code_points_of(quoting.close.substr(has_line_break ? 1 : 0));
}

bool is_bounded(CountRange length) {
  return length.min > 0 || length.max;
}

CharacterGraph any_text() {
  const CharacterGraph::Edge again{.kind = CharacterGraph::Edge::Kind::character, .target = 1};
  const CharacterGraph::Edge stop{.target = CharacterGraph::accept};
  return {.edges = {{}, {again, stop}}, .sets = {CharacterSet::all()}, .start = 1};
}

}  // namespace

StringRules::StringRules(GrammarBuilder& builder, Quoting quoting)
    : builder_(builder),
      quoting_(quoting),
      mark_(mark_of(quoting)),
      characters_(builder, quoting.is_escaped) {}

NodeId StringRules::string(uint32_t min_characters, std::optional<uint32_t> max_characters) {
  const uint32_t max = max_characters.value_or(UINT32_MAX);
  if (min_characters > max) return builder_.node();
  if (!mark_.empty()) return string_avoiding_mark({min_characters, max_characters});
  NodeId start = repeats().at_most(max - min_characters);
  for (uint32_t written = min_characters; written-- > 0;) {
    start = builder_.call(any_character(), start);
    if (max - written >= Grammar::plain_characters) builder_.mark_plain(start);
  }
  return builder_.text(quoting_.open, start);
}

NodeId StringRules::string_avoiding_mark(CountRange length) {
  if (is_bounded(length)) {
    const auto counted = string_if_room("", length, [](const GraphLimits&) { return any_text(); });
    if (counted) return *counted;
  }
  if (!any_without_mark_) {
    TextBudget own_budget;  // This is what all else falls back on when the call's has run out.
    any_without_mark_ = string_of(any_text(), {pattern_states, own_budget});
  }
  return *any_without_mark_;
}

NodeId StringRules::string_other_than(const std::vector<std::string_view>& names) {
  // A trie of the names. Once a string leaves it, any characters may follow.
  struct Prefix {
    std::u32string next_characters;
    bool is_name = false;
  };
  const NodeId start = builder_.node();
  std::map<NodeId, Prefix> prefixes{{start, {}}};
  std::map<std::pair<NodeId, char32_t>, NodeId> children;
  for (const std::string_view name : names) {
    NodeId at = start;
    for (const char32_t character : code_points_of(name)) {
      const auto [child, is_new] = children.try_emplace({at, character});
      if (is_new) {
        child->second = builder_.node();
        builder_.add_call(at, characters_.rule(CharacterSet::only(character)), child->second);
        prefixes[at].next_characters += character;
      }
      at = child->second;
    }
    prefixes[at].is_name = true;
  }
  for (const auto& [node, prefix] : prefixes) {
    builder_.add_call(node, characters_.rule(~CharacterSet::of(prefix.next_characters)),
                      repeats().at_most({}));
    if (!prefix.is_name) builder_.add_jump(node, closing_quote());
    builder_.mark_plain(node);
  }
  return builder_.text(quoting_.open, start);
}

NodeId StringRules::string_of(const CharacterGraph& graph, const GraphLimits& bounds) {
  return add(writable(graph, bounds));
}

std::optional<NodeId> StringRules::string_if_room(std::string_view pattern, CountRange length,
                                                  const GraphMaker& make_graph) {
  const auto [known, is_new] = patterns_.try_emplace({std::string(pattern), length.min, length.max});
  std::optional<NodeId>& rule = known->second;
  if (!is_new) return rule;
  rule = add_if_room(length, make_graph);
  if (!rule && is_bounded(length))
    rule = string_if_room(pattern, {.min = length.max ? length.min : 0}, make_graph);
  return rule;
}

CharacterGraph StringRules::writable(CharacterGraph graph, const GraphLimits& bounds) const {
  return mark_.empty() ? std::move(graph) : without_mark(graph, mark_, bounds);
}

/// It learns the size from a trial in another builder, so a graph that does not fit spends no node.
std::optional<NodeId> StringRules::add_if_room(CountRange length, const GraphMaker& make_graph) {
  TextBudget& budget = builder_.text_budget();
  CharacterGraph graph;
  GrammarBuilder trial;
  try {
    graph = make_graph({pattern_states, budget});
    const GraphLimits bounds{is_bounded(length) ? counted_states : pattern_states, budget};
    graph = writable(is_bounded(length) ? with_length(graph, length, bounds) : std::move(graph), bounds);
    for (const CharacterSet& set : graph.sets) budget.spend(set.ranges().size());
    StringRules(trial, quoting_).add(graph);
    budget.spend(trial.edges());
  } catch (const Error&) {
    return std::nullopt;
  }
  if (!builder_.can_spare(trial)) return std::nullopt;
  return add(graph);
}

NodeId StringRules::add(const CharacterGraph& graph) {
  std::vector<NodeId> nodes{end};
  while (nodes.size() < graph.edges.size()) nodes.push_back(builder_.node());
  const std::vector<bool> is_plain = plain_states(graph);
  std::vector<std::optional<NodeId>> set_rules(graph.sets.size());
  for (size_t state = 0; state < nodes.size(); ++state) {
    // Literals share a trie, so a state with thousands of them is still one parse.
    std::vector<std::pair<std::string, NodeId>> literals;
    for (const auto& [kind, target, label, callee] : graph.edges[state]) {
      if (kind != CharacterGraph::Edge::Kind::character) {
        builder_.add_call(nodes[state], nodes[callee], nodes[target]);
      } else if (std::optional<std::string> bytes = characters_.only_spelling(graph.sets[label])) {
        literals.emplace_back(*std::move(bytes), nodes[target]);
      } else {
        if (!set_rules[label]) set_rules[label] = characters_.rule(graph.sets[label]);
        builder_.add_call(nodes[state], *set_rules[label], nodes[target]);
      }
    }
    builder_.add_texts(nodes[state], literals);
    if (is_plain[state]) builder_.mark_plain(nodes[state]);
  }
  return builder_.text(quoting_.open, builder_.call(nodes[graph.start], closing_quote()));
}

Repeats& StringRules::repeats() {
  if (!repeats_) repeats_.emplace(builder_, any_character(), closing_quote(), true);
  return *repeats_;
}

NodeId StringRules::closing_quote() {
  if (!closing_quote_) closing_quote_ = builder_.text(quoting_.close, end);
  return *closing_quote_;
}

}  // namespace reprise::grammar

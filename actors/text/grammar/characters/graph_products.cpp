#include "actors/text/grammar/characters/graph_products.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace reprise::grammar {
namespace {

/// Builds a graph whose states are pairs: a state of another graph, and a position of an automaton that
/// watches the text. Position 0 is where the watcher starts, and where it restarts around a call.
class Product {
 public:
  using State = CharacterGraph::State;
  using Edge = CharacterGraph::Edge;

  Product(const CharacterGraph& graph, const GraphLimits& bounds)
      : graph_(graph), bounds_(bounds), result_{.sets = graph.sets} {}

  /// `follow(edge, position)` calls `add` for each way to take a character or an anchor.
  CharacterGraph build(const auto& follow, const auto& accepts) {
    result_.start = state_of(graph_.start, 0);
    for (from_ = 1; from_ < pairs_.size(); ++from_) {
      const auto [state, position] = pairs_[from_];
      if (state == CharacterGraph::accept && accepts(position)) bounds_.add_edge(result_, from_, {});
      for (Edge edge : graph_.edges[state]) {
        if (edge.kind == Edge::Kind::jump) {
          add(edge, position);
        } else if (edge.kind == Edge::Kind::call) {
          edge.callee = state_of(edge.callee, 0);
          add(edge, 0);
        } else {
          bounds_.budget.spend(1);
          follow(edge, position);
        }
      }
    }
    return simplified(std::move(result_));
  }

  void add(Edge edge, uint32_t next_position) {
    edge.target = state_of(edge.target, next_position);
    bounds_.add_edge(result_, from_, edge);
  }

  uint32_t add_set(CharacterSet set) {
    bounds_.budget.spend(set.ranges().size());
    result_.sets.push_back(std::move(set));
    return static_cast<uint32_t>(result_.sets.size() - 1);
  }

 private:
  State state_of(State state, uint32_t position) {
    const auto [known, is_new] = states_.try_emplace(uint64_t{state} << 32U | position);
    if (is_new) {
      known->second = bounds_.add_state(result_);
      pairs_.emplace_back(state, position);
    }
    return known->second;
  }

  const CharacterGraph& graph_;
  const GraphLimits& bounds_;
  CharacterGraph result_;
  std::unordered_map<uint64_t, State> states_;
  /// By the result's states, of which the first is `accept`.
  std::vector<std::pair<State, uint32_t>> pairs_{1};
  State from_ = CharacterGraph::accept;
};

/// How much of `mark` the text ends with, if it ended with `matched` characters of it before `character`.
uint32_t matched_after(std::u32string_view mark, uint32_t matched, char32_t character) {
  const std::u32string text = std::u32string(mark.substr(0, matched)) + character;
  while (matched > 0 && !text.ends_with(mark.substr(0, matched + 1))) --matched;
  return text.ends_with(mark.substr(0, matched + 1)) ? matched + 1 : 0;
}

}  // namespace

CharacterGraph without_anchors(const CharacterGraph& graph, const GraphLimits& bounds) {
  using Kind = Product::Edge::Kind;
  constexpr uint32_t has_started = 1;
  constexpr uint32_t has_ended = 2;
  Product product(graph, bounds);
  const auto follow = [&](const Product::Edge& edge, uint32_t position) {
    if (edge.kind == Kind::character && (position & has_ended) == 0) product.add(edge, has_started);
    if (edge.kind == Kind::at_start && (position & has_started) == 0)
      product.add({.target = edge.target}, position);
    if (edge.kind == Kind::at_end) product.add({.target = edge.target}, position | has_ended);
  };
  return product.build(follow, [](uint32_t) { return true; });
}

CharacterGraph with_length(const CharacterGraph& graph, CountRange length, const GraphLimits& bounds) {
  Product product(graph, bounds);
  const auto follow = [&](const Product::Edge& edge, uint32_t count) {
    if (!length.max) {
      product.add(edge, std::min(count + 1, length.min));
    } else if (count < *length.max) {
      product.add(edge, count + 1);
    }
  };
  return product.build(follow, [&](uint32_t count) { return count >= length.min; });
}

CharacterGraph without_mark(const CharacterGraph& graph, std::u32string_view mark,
                            const GraphLimits& bounds) {
  Product product(graph, bounds);
  // For a set and a position: the next positions, each with the part of the set that leads there.
  using Parts = std::map<uint32_t, uint32_t>;
  std::map<std::pair<uint32_t, uint32_t>, Parts> splits;
  const auto split = [&](const CharacterSet& set, uint32_t matched) {
    std::map<uint32_t, char32_t> advancing;
    for (const char32_t character : mark) {
      if (set.contains(character)) advancing[matched_after(mark, matched, character)] = character;
    }
    advancing.erase(0);
    Parts parts;
    CharacterSet others = set;
    for (const auto& [next, character] : advancing) {
      others = others - CharacterSet::only(character);
      if (next < mark.size()) parts[next] = product.add_set(CharacterSet::only(character));
    }
    if (!others.empty()) parts[0] = product.add_set(std::move(others));
    return parts;
  };
  const auto follow = [&](Product::Edge edge, uint32_t matched) {
    const auto [known, is_new] = splits.try_emplace({edge.label, matched});
    if (is_new) known->second = split(graph.sets[edge.label], matched);
    for (const auto& [next, label] : known->second) {
      edge.label = label;
      product.add(edge, next);
    }
  };
  return product.build(follow, [&](uint32_t matched) {
    return (std::u32string(mark.substr(0, matched)) + std::u32string(mark)).find(mark) == matched;
  });
}

}  // namespace reprise::grammar

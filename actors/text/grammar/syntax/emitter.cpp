#include "actors/text/grammar/syntax/emitter.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <unordered_map>

#include "actors/text/grammar/characters/components.hpp"
#include "actors/text/grammar/characters/graph_products.hpp"

namespace reprise::grammar {
namespace {

Error rule_error(const Expressions::Rule& rule, std::string_view problem) {
  return Error::invalid(fmt::format("line {}: {} {}", rule.line, in_quotes(rule.name), problem));
}

/// Thompson's construction, from a list of tasks and not by recursion.
///
/// An expression is emitted once from each state, however many alternatives start with it there. That makes a
/// trie of literals, and keeps alternatives with a common start as one parse. It also turns left recursion
/// into a loop: where a rule starts with itself, the rest just continues from the state after that rule.
class Emitter {
 public:
  Emitter(const Expressions& expressions, const GraphLimits& bounds)
      : expressions_(expressions), bounds_(bounds) {
    find_recursion();
    measure();
  }

  CharacterGraph emit(ExpressionId root) {
    graph_.start = entry_of(root);
    while (!tasks_.empty()) {
      const Task task = tasks_.back();
      tasks_.pop_back();
      bounds_.budget.spend(1);
      run(task);
    }
    return has_anchors_ ? without_anchors(graph_, bounds_) : simplified(std::move(graph_));
  }

 private:
  using State = CharacterGraph::State;
  using EdgeKind = CharacterGraph::Edge::Kind;
  using Kind = Expression::Kind;

  /// A rule of up to so many characters is copied to where it is used. In `char*`, that shows plain text.
  static constexpr uint64_t inlined_characters = 64;
  /// A rule that is longer with all its rules written out can only be made to exhaust the automaton.
  static constexpr uint64_t expanded_characters = uint64_t{1} << 30;

  /// To add the paths from one state to another that match an expression. No path may lead back to `from` or
  /// go on from `to`, since others share them.
  struct Task {
    ExpressionId expression = 0;
    State from = 0;
    State to = 0;
  };

  ExpressionId body_of(ExpressionId rule) const {
    return *expressions_.rules()[expressions_[rule].rule].body;
  }
  bool is_recursive(ExpressionId rule) const { return components_[rule] == components_[body_of(rule)]; }

  void find_recursion() {
    std::vector<std::vector<ExpressionId>> uses;
    uses.reserve(expressions_.size());
    for (ExpressionId id = 0; id < expressions_.size(); ++id)
      uses.push_back(expressions_[id].kind == Kind::rule ? std::vector{body_of(id)} : expressions_[id].items);
    components_ = components_of(uses);
  }

  void measure() {
    std::vector<ExpressionId> order(expressions_.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, [&](ExpressionId id) { return components_[id]; });
    sizes_.resize(order.size());
    for (const ExpressionId id : order) {
      const Expression& expression = expressions_[id];
      uint64_t size = 0;
      for (const ExpressionId item : expression.items) size += sizes_[item];
      if (expression.kind == Kind::repeat) size *= std::max(1U, expression.max.value_or(expression.min));
      if (expression.kind == Kind::rule && !is_recursive(id)) size = sizes_[body_of(id)];
      sizes_[id] = std::clamp<uint64_t>(size, 1, expanded_characters);
      if (expression.kind == Kind::rule && size == expanded_characters)
        throw rule_error(expressions_.rules()[expression.rule],
                         "is too large when its parts are written out");
    }
  }

  void run(const Task& task) {
    const auto [id, from, to] = task;
    const Expression& expression = expressions_[id];
    switch (expression.kind) {
      case Kind::character:
        return bounds_.add_edge(graph_, from, {EdgeKind::character, to, label_of(id)});
      case Kind::sequence:
        return add_sequence(expression.items, from, to);
      case Kind::choice:
        for (const ExpressionId item : expression.items) tasks_.push_back({item, from, to});
        return;
      case Kind::repeat:
        return add_repeat(expression, from, to);
      case Kind::rule:
        return add_jump(after(id, from), to);
      case Kind::at_start:
      case Kind::at_end:
        has_anchors_ = true;
        return bounds_.add_edge(
            graph_, from, {expression.kind == Kind::at_end ? EdgeKind::at_end : EdgeKind::at_start, to});
    }
  }

  void add_jump(State from, State to) { bounds_.add_edge(graph_, from, {.target = to}); }

  void add_sequence(std::span<const ExpressionId> items, State from, State to) {
    if (items.empty()) return add_jump(from, to);
    for (const ExpressionId item : items.first(items.size() - 1)) from = after(item, from);
    tasks_.push_back({items.back(), from, to});
  }

  void add_repeat(const Expression& repeat, State from, State to) {
    const ExpressionId item = repeat.items[0];
    if (repeat.max) {
      for (uint32_t count = 0; count < *repeat.max; ++count) {
        if (count >= repeat.min) add_jump(from, to);
        from = after(item, from);
      }
      return add_jump(from, to);
    }
    for (uint32_t count = 1; count < repeat.min; ++count) from = after(item, from);
    const State loop = bounds_.add_state(graph_);
    const State after_item = repeat.min == 0 ? loop : bounds_.add_state(graph_);
    tasks_.push_back({item, loop, after_item});
    add_jump(from, loop);
    if (after_item != loop) add_jump(after_item, loop);
    add_jump(after_item, to);
  }

  /// The state that is reached from `from` by the expression, and in no other way.
  State after(ExpressionId id, State from) {
    bounds_.budget.spend(1);
    const auto [known, is_new] = afters_.try_emplace(uint64_t{id} << 32U | from);
    if (!is_new) return known->second;
    const State to = known->second = bounds_.add_state(graph_);
    if (expressions_[id].kind != Kind::rule) {
      tasks_.push_back({id, from, to});
    } else if (is_inlined(id, from)) {
      tasks_.push_back({body_of(id), from, to});
    } else {
      const State callee = entry_of(id);
      bounds_.add_edge(graph_, from, {EdgeKind::call, to, expressions_[id].rule, callee});
    }
    return to;
  }

  /// At the entry of a rule, those that can lead back to it are inlined, or they would be left recursion.
  bool is_inlined(ExpressionId rule, State from) const {
    const auto entered = entered_.find(from);
    if (entered != entered_.end() && components_[entered->second] == components_[rule]) return true;
    return !is_recursive(rule) && sizes_[rule] <= inlined_characters;
  }

  State entry_of(ExpressionId id) {
    const auto [known, is_new] = entries_.try_emplace(id);
    if (is_new) {
      known->second = bounds_.add_state(graph_);
      entered_[known->second] = id;
      tasks_.push_back({id, known->second, CharacterGraph::accept});
    }
    return known->second;
  }

  uint32_t label_of(ExpressionId character) {
    const auto [known, is_new] = labels_.try_emplace(character, static_cast<uint32_t>(graph_.sets.size()));
    if (is_new) graph_.sets.push_back(expressions_[character].set);
    return known->second;
  }

  const Expressions& expressions_;
  const GraphLimits& bounds_;
  /// For each expression. Those that use each other share a component.
  std::vector<uint32_t> components_;
  /// For each expression, its characters with its rules written out. A recursive rule counts as one.
  std::vector<uint64_t> sizes_;
  CharacterGraph graph_;
  bool has_anchors_ = false;
  std::vector<Task> tasks_;
  std::unordered_map<uint64_t, State> afters_;
  std::unordered_map<ExpressionId, State> entries_;
  std::unordered_map<State, ExpressionId> entered_;
  std::unordered_map<ExpressionId, uint32_t> labels_;
};

}  // namespace

CharacterGraph graph_of(const Expressions& expressions, ExpressionId root, const GraphLimits& bounds) {
  for (const Expressions::Rule& rule : expressions.rules()) {
    if (!rule.body) throw rule_error(rule, "is not defined");
  }
  CharacterGraph graph = Emitter(expressions, bounds).emit(root);
  if (const std::optional<uint32_t> rule = left_recursive_rule(graph)) {
    throw rule_error(expressions.rules()[*rule],
                     "is left-recursive inside a repetition or after something that may be empty");
  }
  return graph;
}

}  // namespace reprise::grammar

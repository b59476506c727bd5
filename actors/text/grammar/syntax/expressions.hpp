#pragma once

#include <map>
#include <string_view>

#include "actors/text/grammar/characters/character_set.hpp"
#include "actors/text/grammar/grammar_builder.hpp"

namespace reprise::grammar {

using ExpressionId = uint32_t;

struct Expression {
  enum class Kind : uint8_t { character, sequence, choice, repeat, rule, at_start, at_end };

  Kind kind = Kind::sequence;
  /// A repeat has one.
  std::vector<ExpressionId> items;
  CharacterSet set;
  uint32_t min = 0;
  std::optional<uint32_t> max;
  /// Its place in `Expressions::rules`.
  uint32_t rule = 0;

  auto operator<=>(const Expression&) const = default;
};

/// What every syntax is parsed into. Equal expressions have one id, which is higher than those of their
/// items, so no pass over them needs recursion.
class Expressions {
 public:
  struct Rule {
    std::string_view name;
    /// Where it is defined or, until then, first used.
    size_t line = 0;
    std::optional<ExpressionId> body;
  };

  explicit Expressions(TextBudget& budget) : budget_(budget) {}

  TextBudget& budget() { return budget_; }
  size_t size() const { return by_id_.size(); }
  const Expression& operator[](ExpressionId id) const { return *by_id_[id]; }
  const std::vector<Rule>& rules() const { return rules_; }

  ExpressionId character(const CharacterSet& set);
  ExpressionId text(std::u32string_view characters, bool ignores_case = false);
  ExpressionId sequence(std::vector<ExpressionId> items);
  ExpressionId choice(std::vector<ExpressionId> items);
  ExpressionId repeat(ExpressionId item, CountRange count);
  ExpressionId anchor(Expression::Kind kind) { return intern({.kind = kind}); }
  /// A use of a rule, which may be defined later. Names must outlive this.
  ExpressionId rule(std::string_view name, size_t line);
  void define(std::string_view name, size_t line, ExpressionId body);
  bool is_defined(std::string_view name) const;

 private:
  ExpressionId intern(Expression expression);
  uint32_t rule_number(std::string_view name, size_t line);

  TextBudget& budget_;
  std::map<Expression, ExpressionId> ids_;
  std::vector<const Expression*> by_id_;
  std::vector<Rule> rules_;
  std::map<std::string_view, uint32_t> rule_numbers_;
};

}  // namespace reprise::grammar

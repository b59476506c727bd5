#include "actors/text/grammar/syntax/expressions.hpp"

#include "actors/text/grammar/characters/unicode_sets.hpp"

namespace reprise::grammar {

ExpressionId Expressions::character(const CharacterSet& set) {
  return intern({.kind = Expression::Kind::character, .set = set & CharacterSet::all()});
}

ExpressionId Expressions::text(std::u32string_view characters, bool ignores_case) {
  std::vector<ExpressionId> items;
  for (const char32_t point : characters) {
    const CharacterSet set = CharacterSet::only(point);
    items.push_back(character(ignores_case ? in_either_case(set) : set));
  }
  return sequence(std::move(items));
}

ExpressionId Expressions::sequence(std::vector<ExpressionId> items) {
  if (items.size() == 1) return items[0];
  return intern({.kind = Expression::Kind::sequence, .items = std::move(items)});
}

ExpressionId Expressions::choice(std::vector<ExpressionId> items) {
  if (items.size() == 1) return items[0];
  return intern({.kind = Expression::Kind::choice, .items = std::move(items)});
}

ExpressionId Expressions::repeat(ExpressionId item, CountRange count) {
  if (count.max && *count.max < count.min)
    throw Error::invalid(fmt::format("a repetition from {} to {} is out of order", count.min, *count.max));
  return intern({.kind = Expression::Kind::repeat, .items = {item}, .min = count.min, .max = count.max});
}

ExpressionId Expressions::rule(std::string_view name, size_t line) {
  return intern({.kind = Expression::Kind::rule, .rule = rule_number(name, line)});
}

void Expressions::define(std::string_view name, size_t line, ExpressionId body) {
  if (is_defined(name)) throw Error::invalid(in_quotes(name) + " is defined twice");
  const uint32_t number = rule_number(name, line);
  rules_[number] = {name, line, body};
}

bool Expressions::is_defined(std::string_view name) const {
  const auto known = rule_numbers_.find(name);
  return known != rule_numbers_.end() && rules_[known->second].body;
}

ExpressionId Expressions::intern(Expression expression) {
  budget_.spend(std::max<size_t>(1, expression.set.ranges().size()));
  const auto [known, is_new] = ids_.try_emplace(std::move(expression), static_cast<ExpressionId>(size()));
  if (is_new) by_id_.push_back(&known->first);
  return known->second;
}

uint32_t Expressions::rule_number(std::string_view name, size_t line) {
  const auto [known, is_new] = rule_numbers_.try_emplace(name, static_cast<uint32_t>(rules_.size()));
  if (is_new) rules_.push_back({.name = name, .line = line});
  return known->second;
}

}  // namespace reprise::grammar

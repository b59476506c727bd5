#include "actors/text/grammar/json_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <ranges>
#include <set>

#include "actors/text/grammar/pattern.hpp"
#include "actors/text/json_text.hpp"
#include "actors/text/tokenizer/utf8.hpp"
#include "schema/limits.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise::grammar {
namespace {

CountRange tightest(const std::vector<const Schema*>& parts, CountRange Schema::* member) {
  CountRange count;
  for (const Schema* part : parts) {
    const auto& [min, max] = part->*member;
    count.min = std::max(count.min, min);
    if (max) count.max = std::min(*max, count.max.value_or(*max));
  }
  return count;
}

NumberRange tightest_range(const std::vector<const Schema*>& parts) {
  NumberRange range;
  for (const Schema* part : parts)
    range = {std::max(range.min, part->range.min), std::min(range.max, part->range.max)};
  return range;
}

unsigned kind_of(const Json& value) {
  if (value.is(Json::Type::real) && value.as_number() == std::trunc(value.as_number())) return kind::integer;
  constexpr std::array kinds{kind::null,   kind::boolean, kind::integer, kind::fraction,
                             kind::string, kind::array,   kind::object};
  return kinds.at(std::to_underlying(value.type()));
}

/// Whether a value from an `enum` meets a schema's other keywords.
bool satisfies(const Json& value, const Schema& schema) {
  const unsigned value_kind = kind_of(value);
  if ((value_kind & schema.implied_kinds) == 0) return true;
  if (value_kind == kind::integer || value_kind == kind::fraction)
    return exact_number(value) >= schema.range.min && exact_number(value) <= schema.range.max;
  if (value_kind != kind::string || schema.pattern_source)
    throw value.invalid("cannot be checked against the pattern, the items or the properties beside it");
  const auto length =
      static_cast<size_t>(std::ranges::count_if(value.as_string(), tokenizing::starts_character));
  return length >= schema.characters.min && length <= schema.characters.max.value_or(UINT32_MAX);
}

/// JSON with its non-ASCII characters escaped, as Python writes it.
std::string in_ascii(std::string_view json) {
  std::string ascii;
  while (!json.empty()) {
    const std::string_view character = tokenizing::first_character(json);
    const uint32_t point = tokenizing::first_code_point(character);
    if (character.size() == 1) {
      ascii += character;
    } else if (character.size() < 4) {
      ascii += fmt::format("\\u{:04x}", point);
    } else {
      ascii += fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (point >> 10U), 0xDC00 + (point & 0x3FFU));
    }
    json.remove_prefix(character.size());
  }
  return ascii;
}

}  // namespace

NodeId JsonRules::rule(const std::optional<Json>& schema, Spacing spacing, unsigned kinds) {
  spacing_ = spacing;
  ValueConstraints constraints{spacing, kinds};
  if (schema) add_schema(constraints, &schemas_.emplace_back(*schema, budget_).root());
  const NodeId start = rule_for(constraints);
  while (!uncompiled_.empty()) {
    auto [next, node] = std::move(uncompiled_.back());
    uncompiled_.pop_back();
    builder_.add_jump(node, compile(std::move(next)));
  }
  return start;
}

void JsonRules::add_schema(ValueConstraints& constraints, const Schema* schema, size_t depth) {
  if (schema == nullptr) return;
  budget_.spend(1);
  if (schema->constrains && !std::ranges::contains(constraints.parts, schema))
    constraints.parts.push_back(schema);
  for (const Schema::Alternatives& alternatives : schema->any_of)
    constraints.undecided.push_back(&alternatives);
  if (depth + constraints.parts.size() + constraints.undecided.size() > limits::schemas_per_value) {
    throw Error::invalid(
        fmt::format("more than {} schemas apply to one value; does a $ref lead back to itself?",
                    limits::schemas_per_value));
  }
  for (const Schema* part : schema->all_of) add_schema(constraints, part, depth + 1);
}

NodeId JsonRules::rule_for(const ValueConstraints& constraints) {
  budget_.spend(1 + constraints.parts.size() + constraints.undecided.size());
  const auto [known, is_new] = rules_.try_emplace(constraints);
  if (is_new) uncompiled_.emplace_back(constraints, known->second = builder_.node());
  return known->second;
}

NodeId JsonRules::compile(ValueConstraints constraints) {
  std::vector<NodeId> options;
  if (!constraints.undecided.empty()) {
    const Schema::Alternatives& alternatives = *constraints.undecided.back();
    constraints.undecided.pop_back();
    for (const Schema* alternative : alternatives) {
      ValueConstraints chosen = constraints;
      add_schema(chosen, alternative);
      options.push_back(rule_for(chosen));
    }
    return builder_.either(options);
  }

  const Parts& parts = constraints.parts;
  unsigned kinds = constraints.kinds;
  unsigned implied_kinds = 0;
  for (const Schema* part : parts) {
    kinds &= part->kinds;
    implied_kinds |= part->implied_kinds;
  }
  if (std::ranges::any_of(parts, [](const Schema* part) { return !part->enums.empty(); }))
    return enum_value(parts, kinds);
  if (kinds == kind::any && implied_kinds != 0) kinds = implied_kinds;

  const auto allows = [&](unsigned wanted) { return (kinds & wanted) != 0; };
  if (allows(kind::null)) options.push_back(builder_.text("null", end));
  if (allows(kind::boolean)) options.push_back(builder_.one_of({{"true", end}, {"false", end}}));
  if (allows(kind::integer)) {
    const NumberRange range = tightest_range(parts);
    options.push_back(allows(kind::fraction) ? numbers_.real(range) : numbers_.integer(range));
  }
  if (allows(kind::string)) options.push_back(string(parts));
  if (allows(kind::array)) options.push_back(array(parts));
  if (allows(kind::object)) options.push_back(object(parts));
  return builder_.either(options);
}

NodeId JsonRules::enum_value(const Parts& parts, unsigned kinds) {
  // Each text, with the number of the lists so far that have it.
  std::map<std::string, size_t> found;
  size_t lists = 0;
  for (const Schema* part : parts) {
    for (const std::vector<Json>& values : part->enums) {
      for (const Json& value : values) {
        std::string text = in_template_style(value.dump());
        budget_.spend(parts.size(), text.size() * parts.size());
        const auto is_met = [&](const Schema* other) { return satisfies(value, *other); };
        if ((kind_of(value) & kinds) == 0 || !std::ranges::all_of(parts, is_met)) continue;
        if (size_t& count = found[std::move(text)]; count == lists) ++count;
      }
      ++lists;
    }
  }
  std::erase_if(found, [&](const auto& entry) { return entry.second != lists; });
  return any_spelling_of(found | std::views::keys | std::ranges::to<std::vector>());
}

/// Alternative encodings take many nodes, so only `limits::escaped_enum_values` values get them.
NodeId JsonRules::any_spelling_of(const std::vector<std::string>& values) {
  const bool is_short = respelt_values_ + values.size() <= limits::escaped_enum_values;
  if (is_short) respelt_values_ += values.size();
  std::set<std::string> spellings(values.begin(), values.end());
  std::vector<NodeId> options;
  for (const std::string& text : is_short ? values : std::span<const std::string>()) {
    for (const std::string& slashed : {text, tokenizing::replace_all(text, "/", "\\/")})
      spellings.insert({slashed, in_ascii(slashed)});
    const JsonDocument value(text);
    if (value.root().is(Json::Type::integer) || value.root().is(Json::Type::real)) {
      const long double number = exact_number(value.root());
      if (std::abs(number) < 0x1p64L) options.push_back(numbers_.real({number, number}));
    }
  }
  std::vector<std::pair<std::string, NodeId>> texts;
  texts.reserve(spellings.size());
  for (const std::string& text : spellings) texts.emplace_back(text, end);
  options.push_back(builder_.one_of(texts));
  return builder_.either(options);
}

NodeId JsonRules::string(const Parts& parts) {
  const auto [min, max] = tightest(parts, &Schema::characters);
  const Schema* patterned = nullptr;
  for (const Schema* part : parts) {
    if (!part->pattern_source) continue;
    if (min > 0 || max || (patterned != nullptr && patterned->pattern != part->pattern))
      throw part->pattern_source->invalid(
          "cannot be enforced beside minLength, maxLength or another pattern");
    patterned = part;
  }
  if (patterned == nullptr) return strings_.string(min, max);
  budget_.spend(patterned->pattern.size());
  if (const auto rule = string_matching(patterned->pattern, {min, max}, strings_)) return *rule;
  throw patterned->pattern_source->invalid("cannot be enforced");
}

NodeId JsonRules::array(const Parts& parts) {
  const auto [min, max] = tightest(parts, &Schema::items);
  if (max && *max < min) return builder_.node();
  size_t counted = std::max(min, 1U);
  for (const Schema* part : parts) counted = std::max(counted, part->first_items.size());
  if (max) counted = std::min<size_t>(counted, *max);

  const NodeId close = gap(builder_.text("]", end));
  NodeId after_item =
      Repeats(builder_, separator(",", item(parts, counted)), close)
          .at_most(max.transform([&](uint32_t items) { return items - static_cast<uint32_t>(counted); }));
  NodeId at_item = builder_.node();
  for (size_t index = counted; index-- > 0;) {
    at_item = builder_.call(item(parts, index), after_item);
    after_item = separator(",", at_item);
    if (index >= min) builder_.add_jump(after_item, close);
  }
  return enclosed("[]", at_item, min == 0);
}

NodeId JsonRules::item(const Parts& parts, size_t index) {
  ValueConstraints constraints{spacing_};
  for (const Schema* part : parts)
    add_schema(constraints, index < part->first_items.size() ? part->first_items[index] : part->other_items);
  return rule_for(constraints);
}

NodeId JsonRules::object(const Parts& parts) {
  std::vector<std::string_view> names;
  std::set<std::string_view> named;
  std::set<std::string_view> required;
  for (const auto member : {&Schema::property_order, &Schema::required}) {
    for (const Schema* part : parts) {
      for (const std::string_view name : part->*member) {
        budget_.spend(parts.size(), name.size());
        if (named.insert(name).second) names.push_back(name);
        if (member == &Schema::required) required.insert(name);
      }
    }
  }
  // An empty `properties` is how a tool says that it takes no arguments.
  const bool is_open = std::ranges::all_of(parts, [](const Schema* part) {
    const Schema* others = part->other_properties;
    return others != nullptr ? others->kinds != 0 : !part->lists_properties;
  });
  std::vector<ObjectMember> members;
  members.reserve(names.size());
  for (const std::string_view name : names) {
    members.push_back(
        {builder_.text(json_string(name), separator(":", property(parts, name))), required.contains(name)});
  }
  std::optional<NodeId> other;
  if (is_open) {
    const NodeId key = names.empty() ? strings_.string() : strings_.string_other_than(names);
    other = builder_.call(key, separator(":", property(parts, std::nullopt)));
  }
  return object_of(std::move(members), other);
}

std::vector<JsonRules::ObjectMember> JsonRules::take_unordered(std::vector<ObjectMember>& members) {
  const auto required = static_cast<size_t>(std::ranges::count_if(members, &ObjectMember::is_required));
  const size_t optional = members.size() - required;
  std::vector<ObjectMember> unordered;
  if (std::cmp_less(optional, std::bit_width(limits::property_states)) &&
      (required + 1) << optional <= limits::property_states) {
    std::ranges::copy_if(members, std::back_inserter(unordered), std::not_fn(&ObjectMember::is_required));
    std::erase_if(members, std::not_fn(&ObjectMember::is_required));
  }
  return unordered;
}

/// A state is a place in the order of the members, and the set of the unordered ones that have been written.
NodeId JsonRules::object_of(std::vector<ObjectMember> members, std::optional<NodeId> other) {
  const std::vector<ObjectMember> unordered = take_unordered(members);
  const NodeId close = gap(builder_.text("}", end));
  const NodeId comma = separator(",", end);
  struct State {
    NodeId at_member = end;
    NodeId after_member = end;
  };
  std::vector<State> states(size_t{1} << unordered.size());
  const auto add_unwritten = [&](size_t written) {
    for (size_t bit = 1; const ObjectMember& member : unordered) {
      if ((written & bit) == 0)
        builder_.add_call(states[written].at_member, member.rule, states[written | bit].after_member);
      bit <<= 1U;
    }
  };
  bool may_close = true;
  for (size_t place = members.size() + 1; place-- > 0;) {
    const ObjectMember* next = place < members.size() ? &members[place] : nullptr;
    const bool may_skip = next != nullptr && !next->is_required;
    may_close &= next == nullptr || may_skip;
    for (size_t written = states.size(); written-- > 0;) {
      const NodeId at_member = builder_.node();
      const State later = std::exchange(states[written], {at_member, builder_.call(comma, at_member)});
      if (may_close) builder_.add_jump(states[written].after_member, close);
      if (next != nullptr) builder_.add_call(at_member, next->rule, later.after_member);
      if (may_skip) builder_.add_jump(at_member, later.at_member);
      if (other && !may_skip) builder_.add_call(at_member, *other, states[written].after_member);
      add_unwritten(written);
    }
  }
  return enclosed("{}", states.front().at_member, may_close);
}

NodeId JsonRules::property(const Parts& parts, std::optional<std::string_view> name) {
  ValueConstraints constraints{spacing_};
  for (const Schema* part : parts) {
    const auto listed = name ? part->properties.find(*name) : part->properties.end();
    add_schema(constraints, listed == part->properties.end() ? part->other_properties : listed->second);
  }
  return rule_for(constraints);
}

NodeId JsonRules::gap(NodeId next) {
  if (spacing_ == Spacing::template_style) return next;
  if (!gap_) {
    NodeId indent = end;
    for (uint32_t count = 0; count < limits::indent_bytes; ++count)
      indent = builder_.one_of({{"", end}, {" ", indent}, {"\t", indent}});
    gap_ = builder_.one_of({{"", end}, {" ", end}, {"\n", indent}});
  }
  return builder_.call(*gap_, next);
}

NodeId JsonRules::separator(std::string_view mark, NodeId next) {
  if (spacing_ == Spacing::template_style) return builder_.text(mark, builder_.text(" ", next));
  return builder_.text(mark, mark == "," ? gap(next) : builder_.optional_text(" ", next));
}

/// `content` ends with the closing bracket.
NodeId JsonRules::enclosed(std::string_view brackets, NodeId content, bool may_be_empty) {
  const NodeId inside = builder_.either({gap(content)});
  if (may_be_empty) builder_.add_jump(inside, builder_.text(brackets.substr(1), end));
  return builder_.text(brackets.substr(0, 1), inside);
}

}  // namespace reprise::grammar

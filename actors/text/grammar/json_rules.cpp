#include "actors/text/grammar/json_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "actors/text/grammar/pattern.hpp"
#include "actors/text/grammar/spelling.hpp"
#include "actors/text/grammar/text_grammar.hpp"
#include "actors/text/grammar/validation/ecma_regex.hpp"
#include "actors/text/tokenizer/utf8.hpp"
#include "schema/limits.hpp"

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

/// Whether a value from an `enum` is within a schema's bounds.
bool is_within(const Json& value, const Schema& schema) {
  const unsigned value_kind = kind_of(value);
  if (value_kind == kind::integer || value_kind == kind::fraction)
    return exact_number(value) >= schema.range.min && exact_number(value) <= schema.range.max;
  if (value_kind != kind::string) return true;
  const auto length =
      static_cast<size_t>(std::ranges::count_if(value.as_string(), tokenizing::starts_character));
  return length >= schema.characters.min && length <= schema.characters.max.value_or(UINT32_MAX);
}

/// An empty `properties` is how a tool says that it takes no arguments, so to list any is to exclude others.
bool invites_other_properties(const Schema& schema, bool needs_others) {
  if (schema.other_properties != nullptr) return schema.other_properties->kinds != 0;
  return needs_others || (!schema.lists_properties && schema.pattern_properties.empty());
}

/// Null if no part has an `enum` or a `const`.
const std::vector<Json>* first_enum(const std::vector<const Schema*>& parts) {
  const auto found = std::ranges::find_if(parts, [](const Schema* part) { return !part->enums.empty(); });
  return found == parts.end() ? nullptr : &(*found)->enums.front();
}

}  // namespace

NodeId JsonRules::rule(const std::optional<Json>& schema, const Notation& notation, unsigned kinds) {
  ValueConstraints constraints{&notation, kinds};
  if (schema) add_schema(constraints, &schemas_.emplace_back(*schema, budget_).root());
  const NodeId start = rule_for(constraints);
  while (!uncompiled_.empty()) {
    auto [next, node] = std::move(uncompiled_.back());
    uncompiled_.pop_back();
    builder_.add_jump(node, compile(std::move(next)));
  }
  return start;
}

NodeId JsonRules::custom_input(const TextGrammar& input, const Notation& notation) {
  const NodeId value = string_in(input, strings(notation.inside().strings));
  const NodeId member =
      builder_.text(quoted(ToolGrammar::argument, notation.keys), objects_.after_key(value, notation));
  return objects_.object({{member, true}}, std::nullopt, true, notation);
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
  const Notation& notation = *constraints.notation;
  unsigned kinds = constraints.kinds;
  unsigned implied_kinds = 0;
  for (const Schema* part : parts) {
    kinds &= part->kinds;
    implied_kinds |= part->implied_kinds;
  }
  if (first_enum(parts) != nullptr) return enum_value(parts, kinds, notation);
  if (kinds == kind::any && implied_kinds != 0) kinds = implied_kinds;

  if ((kinds & kind::string) != 0) options.push_back(string(parts, notation.strings));
  // Untyped, any string covers every other value that does not contain the closing quote.
  const bool is_covered = notation.is_untyped() && !options.empty() && (implied_kinds & kind::string) == 0;
  if ((kinds & ~kind::string) != 0 && !is_covered) {
    const NodeId value = unquoted(parts, kinds, notation);
    options.push_back(notation.is_untyped() ? builder_.call(value, builder_.text(notation.strings.close, end))
                                            : value);
  }
  return options.size() == 1 ? options.front() : builder_.either(options);
}

NodeId JsonRules::unquoted(const Parts& parts, unsigned kinds, const Notation& notation) {
  const auto allows = [&](unsigned wanted) { return (kinds & wanted) != 0; };
  std::vector<NodeId> options;
  for (const auto& [word, its_kind] :
       {std::pair("null", kind::null), {"true", kind::boolean}, {"false", kind::boolean}}) {
    if (!allows(its_kind)) continue;
    options.push_back(builder_.text(word, end));
    if (notation.has_python_literals) options.push_back(builder_.text(python_literal(word), end));
  }
  if (allows(kind::integer)) options.push_back(number(parts, allows(kind::fraction)));
  if (allows(kind::array)) options.push_back(array(parts, notation));
  if (allows(kind::object)) options.push_back(object(parts, notation));
  return options.size() == 1 ? options.front() : builder_.either(options);
}

NodeId JsonRules::number(const Parts& parts, bool may_have_fraction) {
  const NumberRange range = tightest_range(parts);
  uint64_t step = 0;
  for (const Schema* part : parts) step = std::max(step, part->multiple_of);
  if (const auto multiples = step > 1 ? numbers_.multiples(step, range) : std::nullopt) return *multiples;
  return may_have_fraction && step == 0
             ? numbers_.real(range)
             : numbers_.integer(range, std::ranges::any_of(parts, &Schema::has_plain_integers));
}

NodeId JsonRules::enum_value(const Parts& parts, unsigned kinds, const Notation& notation) {
  // Each value by its text, with the number of the lists so far that have it.
  std::map<std::string, std::pair<Json, size_t>> found;
  size_t lists = 0;
  for (const Schema* part : parts) {
    for (const std::vector<Json>& values : part->enums) {
      for (const Json& value : values) {
        std::string text = value.dump();
        budget_.spend(parts.size(), text.size() * parts.size());
        const auto is_met = [&](const Schema* other) { return is_within(value, *other); };
        if ((kind_of(value) & kinds) == 0 || !std::ranges::all_of(parts, is_met)) continue;
        size_t& count = found.try_emplace(std::move(text), value, 0).first->second.second;
        if (count == lists) ++count;
      }
      ++lists;
    }
  }
  std::vector<Json> values;
  for (const auto& [value, count] : found | std::views::values) {
    if (count == lists) values.push_back(value);
  }
  return any_spelling_of(values, notation);
}

/// Other spellings take many nodes, so only `limits::escaped_enum_values` values get them.
NodeId JsonRules::any_spelling_of(const std::vector<Json>& values, const Notation& notation) {
  const bool is_short = respelt_values_ + values.size() <= limits::escaped_enum_values;
  if (is_short) respelt_values_ += values.size();
  std::vector<NodeId> options;
  std::vector<std::pair<std::string, NodeId>> texts;
  for (const Json& value : values) {
    for (const std::string& text :
         is_short ? all_spellings_of(value, notation) : std::set{spelling_of(value, notation)})
      texts.emplace_back(text, end);
    const bool is_number = value.is(Json::Type::integer) || value.is(Json::Type::real);
    if (is_short && is_number && !notation.is_untyped() && std::abs(exact_number(value)) < 0x1p64L)
      options.push_back(numbers_.real({exact_number(value), exact_number(value)}));
  }
  options.push_back(builder_.one_of(texts));
  return builder_.either(options);
}

NodeId JsonRules::string(const Parts& parts, const Quoting& quoting) {
  const CountRange length = tightest(parts, &Schema::characters);
  for (const Schema* part : parts) {
    if (const auto rule = part->pattern.empty() ? std::nullopt : matching(part->pattern, length, quoting))
      return *rule;
  }
  return strings(quoting).string(length.min, length.max);
}

std::optional<NodeId> JsonRules::matching(std::string_view pattern, CountRange length,
                                          const Quoting& quoting) {
  budget_.spend(1, pattern.size());
  const std::optional<NodeId> rule = string_matching(pattern, length, strings(quoting));
  // A pattern that the validator cannot read either is refused now, before the reply is generated.
  if (!rule) budget_.spend(0, validation::EcmaRegex(pattern).compile_steps());
  return rule;
}

NodeId JsonRules::array(const Parts& parts, const Notation& notation) {
  const auto [min, max] = tightest(parts, &Schema::items);
  if (max && *max < min) return builder_.node();
  size_t counted = std::max(min, 1U);
  for (const Schema* part : parts) counted = std::max(counted, part->first_items.size());
  if (max) counted = std::min<size_t>(counted, *max);

  const NodeId close = objects_.closing("]", notation);
  NodeId after_item =
      Repeats(builder_, objects_.comma(item(parts, counted, notation), notation), close)
          .at_most(max.transform([&](uint32_t items) { return items - static_cast<uint32_t>(counted); }));
  NodeId at_item = builder_.node();
  for (size_t index = counted; index-- > 0;) {
    at_item = builder_.call(item(parts, index, notation), after_item);
    after_item = objects_.comma(at_item, notation);
    if (index >= min) builder_.add_jump(after_item, close);
  }
  return objects_.enclosed("[", at_item, "]", min == 0, notation);
}

NodeId JsonRules::item(const Parts& parts, size_t index, const Notation& notation) {
  ValueConstraints constraints{&notation.inside()};
  for (const Schema* part : parts)
    add_schema(constraints, index < part->first_items.size() ? part->first_items[index] : part->other_items);
  return rule_for(constraints);
}

NodeId JsonRules::object(const Parts& parts, const Notation& notation) {
  ValueConstraints keys{&template_json, kind::string};
  for (const Schema* part : parts) add_schema(keys, part->property_names);

  std::vector<std::string_view> names;
  std::map<std::string_view, bool> is_required;
  const auto add_name = [&](std::string_view name, bool must_be_there) {
    budget_.spend(parts.size(), name.size());
    const auto [entry, is_new] = is_required.try_emplace(name);
    if (is_new) names.push_back(name);
    entry->second |= must_be_there;
  };
  for (const auto list : {&Schema::property_order, &Schema::required}) {
    for (const Schema* part : parts) {
      for (const std::string_view name : part->*list) add_name(name, list == &Schema::required);
    }
  }
  // As optional members, the keys of an enum cannot repeat.
  const std::vector<Json>* only_keys = first_enum(keys.parts);
  for (const Json& key : only_keys != nullptr ? *only_keys : std::span<const Json>()) {
    if (key.is(Json::Type::string)) add_name(key.as_string(), false);
  }
  if (notation.sorts_keys) {
    std::ranges::stable_sort(names, [](std::string_view one, std::string_view other) {
      const auto lower = [](unsigned char byte) { return std::tolower(byte); };
      return std::ranges::lexicographical_compare(one, other, {}, lower, lower);
    });
  }

  std::vector<ObjectRules::Member> members;
  members.reserve(names.size());
  for (const std::string_view name : names) {
    const NodeId value = objects_.after_key(property(parts, name, notation), notation);
    members.push_back({builder_.text(quoted(name, notation.keys), value), is_required.at(name)});
  }
  return objects_.object(std::move(members),
                         only_keys != nullptr ? std::nullopt : other_member(parts, names, keys, notation),
                         std::ranges::any_of(parts, &Schema::min_properties), notation);
}

std::optional<NodeId> JsonRules::other_member(const Parts& parts, const std::vector<std::string_view>& names,
                                              const ValueConstraints& keys, const Notation& notation) {
  const bool is_json = notation.keys.is_escaped;
  std::optional<NodeId> unlisted;
  const auto any_key = [&] {
    if (!is_json) return objects_.bare_key_other_than(names, notation.keys);
    // Of the two constraints on a key, one is left to the validator. `{"type": "string"}` is none.
    if (!keys.undecided.empty() || std::ranges::any_of(keys.parts, &Schema::implied_kinds))
      return rule_for(keys);
    return names.empty() ? strings(json_quoting).string() : strings(json_quoting).string_other_than(names);
  };
  std::vector<NodeId> options;
  const auto add = [&](std::optional<NodeId> key, NodeId value) {
    if (!key && !unlisted) unlisted = any_key();
    options.push_back(builder_.call(key ? *key : *unlisted, objects_.after_key(value, notation)));
  };

  for (const Schema* part : parts) {
    for (const auto& [pattern, schema] : part->pattern_properties) {
      ValueConstraints value{&notation.inside()};
      add_schema(value, schema);
      add(is_json ? matching(pattern, {}, json_quoting) : std::nullopt, rule_for(value));
    }
  }
  const bool needs_others = std::ranges::any_of(
      parts, [&](const Schema* part) { return part->has_conditions || part->min_properties > names.size(); });
  if (std::ranges::all_of(parts,
                          [&](const Schema* part) { return invites_other_properties(*part, needs_others); }))
    add(std::nullopt, property(parts, std::nullopt, notation));
  return options.empty() ? std::nullopt : std::optional(builder_.either(options));
}

NodeId JsonRules::property(const Parts& parts, std::optional<std::string_view> name,
                           const Notation& notation) {
  ValueConstraints constraints{&notation.inside()};
  for (const Schema* part : parts) {
    if (const auto listed = name ? part->properties.find(*name) : part->properties.end();
        listed != part->properties.end()) {
      add_schema(constraints, listed->second);
    } else if (!name || part->pattern_properties.empty()) {  // Otherwise, the name may match a pattern.
      add_schema(constraints, part->other_properties);
    }
  }
  return rule_for(constraints);
}

StringRules& JsonRules::strings(const Quoting& quoting) {
  return strings_.try_emplace({quoting.open, quoting.close}, builder_, quoting).first->second;
}

}  // namespace reprise::grammar

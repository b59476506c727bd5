#include "actors/text/grammar/object_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <set>
#include <utility>

#include "schema/error.hpp"
#include "schema/limits.hpp"

namespace reprise::grammar {
namespace {

/// Each optional member that may come next is a parse, so a reply would be cut as soon as it got there.
void refuse_long_optional_runs(const std::vector<ObjectRules::Member>& members) {
  size_t run = 0;
  for (const ObjectRules::Member& member : members) {
    run = member.is_required ? 0 : run + 1;
    if (run > limits::optional_properties) {
      throw Error::invalid(
          fmt::format("an object has more than {} optional properties in a row, which cannot be enforced",
                      limits::optional_properties));
    }
  }
}

/// A place in the order of the members, with a set of the unordered ones that have been written.
struct ObjectState {
  NodeId at_member = end;
  NodeId after_member = end;
};

/// `states` are those of one place, by the bits of their sets.
void add_unwritten(GrammarBuilder& builder, const std::vector<ObjectRules::Member>& unordered,
                   const std::vector<ObjectState>& states, size_t written) {
  for (size_t bit = 1; const ObjectRules::Member& member : unordered) {
    if ((written & bit) == 0)
      builder.add_call(states[written].at_member, member.rule, states[written | bit].after_member);
    bit <<= 1U;
  }
}

}  // namespace

std::vector<ObjectRules::Member> ObjectRules::take_unordered(std::vector<Member>& members) {
  const auto required = static_cast<size_t>(std::ranges::count_if(members, &Member::is_required));
  const size_t optional = members.size() - required;
  std::vector<Member> unordered;
  if (std::cmp_less(optional, std::bit_width(limits::property_states)) &&
      (required + 1) << optional <= limits::property_states) {
    std::ranges::copy_if(members, std::back_inserter(unordered), std::not_fn(&Member::is_required));
    std::erase_if(members, std::not_fn(&Member::is_required));
  }
  return unordered;
}

NodeId ObjectRules::object(std::vector<Member> members, std::optional<NodeId> other, bool needs_a_member,
                           const Notation& notation) {
  refuse_long_optional_runs(members);
  const bool may_be_empty = !needs_a_member && std::ranges::none_of(members, &Member::is_required);
  const std::vector<Member> unordered = take_unordered(members);
  const NodeId close = closing(notation.object_close, notation);
  const NodeId separator = comma(end, notation);
  std::vector<ObjectState> states(size_t{1} << unordered.size());
  bool may_close = true;
  for (size_t place = members.size() + 1; place-- > 0;) {
    const Member* next = place < members.size() ? &members[place] : nullptr;
    const bool may_skip = next != nullptr && !next->is_required;
    may_close &= next == nullptr || may_skip;
    for (size_t written = states.size(); written-- > 0;) {
      const NodeId at_member = builder_.node();
      const ObjectState later =
          std::exchange(states[written], {at_member, builder_.call(separator, at_member)});
      if (may_close) builder_.add_jump(states[written].after_member, close);
      if (next != nullptr) builder_.add_call(at_member, next->rule, later.after_member);
      if (may_skip) builder_.add_jump(at_member, later.at_member);
      if (other && !may_skip) builder_.add_call(at_member, *other, states[written].after_member);
      add_unwritten(builder_, unordered, states, written);
    }
  }
  return enclosed(notation.object_open, states.front().at_member, notation.object_close, may_be_empty,
                  notation);
}

NodeId ObjectRules::after_key(NodeId value, const Notation& notation) {
  NodeId next =
      notation.after_member.empty() ? value : builder_.call(value, builder_.text(notation.after_member, end));
  if (notation.spacing == Spacing::template_style) next = builder_.text(" ", next);
  if (notation.spacing == Spacing::free) next = builder_.optional_text(" ", next);
  return builder_.text(notation.colon, next);
}

NodeId ObjectRules::bare_key_other_than(const std::vector<std::string_view>& names, const Quoting& quoting) {
  // No notation gives these bytes a meaning. A space may follow them.
  constexpr auto key_bytes = std::to_array<std::pair<int, int>>(
      {{'#', '+'}, {'-', '9'}, {'?', 'Z'}, {'_', '_'}, {'a', 'z'}, {0x80, 0xFF}});
  const NodeId close = builder_.text(quoting.close, end);
  const NodeId rest = builder_.either({close});
  for (const auto& [first, last] : key_bytes) builder_.add_bytes(rest, first, last, rest);
  builder_.add_bytes(rest, ' ', ' ', rest);

  // A trie of the names, keyed by prefix. Once a key leaves the trie, any bytes may follow.
  std::map<std::string_view, std::pair<NodeId, std::set<int>>> trie{{"", {builder_.node(), {}}}};
  for (const std::string_view name : names) {
    for (size_t length = 0; length < name.size(); ++length) {
      auto& [node, taken] = trie.at(name.substr(0, length));
      const auto byte = static_cast<uint8_t>(name[length]);
      if (taken.insert(byte).second)
        builder_.add_bytes(node, byte, byte, trie[name.substr(0, length + 1)].first = builder_.node());
    }
  }
  const std::set<std::string_view> listed(names.begin(), names.end());
  for (const auto& [prefix, entry] : trie) {
    const auto& [node, taken] = entry;
    if (!prefix.empty() && !listed.contains(prefix)) builder_.add_jump(node, close);
    if (!prefix.empty() && !taken.contains(' ')) builder_.add_bytes(node, ' ', ' ', rest);
    for (auto [first, last] : key_bytes) {
      for (auto byte = taken.lower_bound(first); byte != taken.upper_bound(last); first = *byte++ + 1)
        builder_.add_bytes(node, first, *byte - 1, rest);
      if (first <= last) builder_.add_bytes(node, first, last, rest);
    }
  }
  return builder_.text(quoting.open, trie.at("").first);
}

NodeId ObjectRules::comma(NodeId next, const Notation& notation) {
  const bool has_space = notation.spacing == Spacing::template_style;
  return builder_.text(notation.comma, has_space ? builder_.text(" ", next) : gap(next, notation));
}

NodeId ObjectRules::closing(std::string_view bracket, const Notation& notation) {
  return gap(builder_.text(bracket, end), notation);
}

NodeId ObjectRules::enclosed(std::string_view open, NodeId content, std::string_view close, bool may_be_empty,
                             const Notation& notation) {
  const NodeId inside = builder_.either({gap(content, notation)});
  if (may_be_empty) builder_.add_jump(inside, builder_.text(close, end));
  return builder_.text(open, inside);
}

NodeId ObjectRules::gap(NodeId next, const Notation& notation) {
  if (notation.spacing != Spacing::free) return next;
  if (!gap_) {
    NodeId indent = end;
    for (uint32_t count = 0; count < limits::indent_bytes; ++count)
      indent = builder_.one_of({{"", end}, {" ", indent}, {"\t", indent}});
    gap_ = builder_.one_of({{"", end}, {" ", end}, {"\n", indent}});
  }
  return builder_.call(*gap_, next);
}

}  // namespace reprise::grammar

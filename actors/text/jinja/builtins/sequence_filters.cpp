// The filters that go through the items of a list, a dict or a string.

#include <charconv>

#include "actors/text/jinja/access.hpp"
#include "actors/text/jinja/builtins/builtins.hpp"
#include "actors/text/jinja/operators.hpp"
#include "actors/text/jinja/printing.hpp"
#include "actors/text/jinja/strings.hpp"

namespace reprise::jinja {

namespace {

std::span<const Value> subject_items(const BuiltinCall& call) {
  const auto items = items_of(call.arena, call.subject);
  call.arena.spend(items.size());
  return items;
}

/// Follows a path such as `function.name` or `calls.0`. Without a path it gives the item itself.
Value follow(Arena& arena, Value item, const Value* path, const Value* fallback = nullptr) {
  if (path == nullptr) return item;
  if (!path->is<Text>()) return item_of(arena, item, *path);
  const std::string_view whole = path->as_text().bytes();
  for (size_t begin = 0; begin <= whole.size();) {
    const std::string_view part = whole.substr(begin, whole.find('.', begin) - begin);
    arena.spend_on_bytes(part.size());
    int64_t index = 0;
    const auto [end, failure] = std::from_chars(part.begin(), part.end(), index);
    item =
        item_of(arena, item, failure == std::errc{} && end == part.end() ? Value(index) : Value(Text(part)));
    if (fallback != nullptr && item.is<Undefined>()) item = *fallback;
    begin += part.size() + 1;
  }
  return item;
}

/// The key by which an item is sorted or deduplicated.
Value key_of(const BuiltinCall& call, const Value& item, const Value* path) {
  const Value key = follow(call.arena, item, path);
  if (!key.is<Text>() || call.flag("case_sensitive")) return key;
  return change_case(call.arena, key.as_text(), Casing::lower);
}

List sorted_by(const BuiltinCall& call, std::span<const Value> items, const Value* path) {
  std::vector<Dict::Member> keyed;
  keyed.reserve(items.size());
  for (const Value& item : items) keyed.push_back({key_of(call, item, path), item});
  const auto wanted = call.flag("reverse") ? std::partial_ordering::greater : std::partial_ordering::less;
  std::ranges::stable_sort(keyed, [&](const Dict::Member& left, const Dict::Member& right) {
    return !equal(call.arena, left.key, right.key) && compare(call.arena, left.key, right.key) == wanted;
  });
  List sorted;
  for (const Dict::Member& member : keyed) call.arena.append(sorted, member.value);
  return sorted;
}

Value filter_sort(const BuiltinCall& call) {
  return sorted_by(call, subject_items(call), call.optional("attribute"));
}

Value filter_dictsort(const BuiltinCall& call) {
  const std::string_view part = call.optional_text("by").value_or(Text("key")).bytes();
  if (part != "key" && part != "value") throw Error::invalid(R"(dictsort sorts by "key" or by "value")");
  const Value index = int64_t{part == "key" ? 0 : 1};
  return sorted_by(call, pairs_of(call.arena, call.subject.as_dict()).items, &index);
}

template <Operator is_better>
Value filter_extreme(const BuiltinCall& call) {
  std::optional<Dict::Member> best;
  for (const Value& item : subject_items(call)) {
    const Value key = key_of(call, item, call.optional("attribute"));
    if (!best || operate(call.arena, is_better, key, best->key).is_true()) best = {key, item};
  }
  return best ? best->value : Undefined{};
}

Value filter_unique(const BuiltinCall& call) {
  Dict& seen = call.arena.new_dict();
  List firsts{.kind = List::Kind::generator};
  for (const Value& item : subject_items(call)) {
    seen.set(call.arena, key_of(call, item, call.optional("attribute")), None{});
    if (seen.members().size() > firsts.items.size()) call.arena.append(firsts, item);
  }
  return firsts;
}

Value filter_sum(const BuiltinCall& call) {
  Value sum = call.find("start") != nullptr ? call.at("start") : int64_t{0};
  for (const Value& item : subject_items(call)) {
    sum = operate(call.arena, Operator::add, sum, follow(call.arena, item, call.optional("attribute")));
  }
  return sum;
}

Value filter_join(const BuiltinCall& call) {
  const Text separator = call.find("d") != nullptr ? to_text(call.arena, call.at("d")) : Text();
  const Value* path = call.optional("attribute");
  TextBuilder joined(call.arena);
  for (Text before; const Value& item : subject_items(call)) {
    joined.append(std::exchange(before, separator));
    joined.append(to_text(call.arena, follow(call.arena, item, path)));
  }
  return joined.finish();
}

template <int64_t index>
Value filter_end(const BuiltinCall& call) {
  return item_of(call.arena,
                 call.subject.is<Text>() ? call.subject : List{items_of(call.arena, call.subject)}, index);
}

Value filter_items(const BuiltinCall& call) {
  List pairs = call.subject.is<Undefined>() ? List{} : pairs_of(call.arena, call.subject.as_dict());
  pairs.kind = List::Kind::generator;
  return pairs;
}

Value filter_length(const BuiltinCall& call) {
  return length_of(call.arena, call.subject);
}

Value filter_list(const BuiltinCall& call) {
  return {List{items_of(call.arena, call.subject)}, call.subject.origin()};
}

Value filter_reverse(const BuiltinCall& call) {
  if (call.subject.is<Text>()) return slice_of(call.arena, call.subject, {.step = -1});
  return slice_of(call.arena, List{.items = subject_items(call), .kind = List::Kind::generator},
                  {.step = -1});
}

/// Takes the first positional argument off `arguments`.
const Value& shift(Arguments& arguments, std::string_view needed) {
  if (arguments.positional.empty()) throw Error::invalid("a filter is missing " + std::string(needed));
  const Value& first = arguments.positional.front();
  arguments.positional = arguments.positional.subspan(1);
  return first;
}

Value filter_map(const BuiltinCall& call) {
  List mapped{.kind = List::Kind::generator};
  if (!call.subject.is_true()) return mapped;
  Arguments arguments = call.arguments;
  if (const Value* path = arguments.keyword("attribute"); path != nullptr && arguments.positional.empty()) {
    const Value* fallback = arguments.keyword("default");
    if (fallback != nullptr && fallback->is<None>()) fallback = nullptr;
    for (const Value& item : subject_items(call))
      call.arena.append(mapped, follow(call.arena, item, path, fallback));
    return mapped;
  }
  const Builtin& filter = filter_named(shift(arguments, "the name of a filter").as_text().bytes());
  filter.check(arguments.positional.size(), arguments.keywords);
  const Arena::DepthGuard depth_guard(call.arena);
  for (const Value& item : subject_items(call))
    call.arena.append(mapped, filter(call.arena, item, arguments));
  return mapped;
}

Value pick(const BuiltinCall& call, bool by_attribute, bool wanted) {
  List picked{.kind = List::Kind::generator};
  if (!call.subject.is_true()) return picked;
  Arguments arguments = call.arguments;
  const Value* path = by_attribute ? &shift(arguments, "the name of an attribute") : nullptr;
  const Builtin* test = nullptr;
  if (!arguments.positional.empty()) {
    test = &test_named(shift(arguments, "the name of a test").as_text().bytes());
    test->check(arguments.positional.size(), arguments.keywords);
  }
  for (const Value& item : subject_items(call)) {
    const Value tested = follow(call.arena, item, path);
    const bool passes = (test != nullptr ? (*test)(call.arena, tested, arguments) : tested).is_true();
    if (passes == wanted) call.arena.append(picked, item);
  }
  return picked;
}

}  // namespace

std::span<const Builtin> sequence_filters() {
  static constexpr auto table = std::to_array<Builtin>({
      {"count", filter_length},
      {"dictsort", filter_dictsort, {"case_sensitive", "by", "reverse"}},
      {"first", filter_end<0>},
      {"items", filter_items},
      {"join", filter_join, {"d", "attribute"}},
      {"last", filter_end<-1>},
      {"length", filter_length},
      {"list", filter_list},
      {"map", filter_map, {Builtin::any}},
      {"max", filter_extreme<Operator::greater>, {"case_sensitive", "attribute"}},
      {"min", filter_extreme<Operator::less>, {"case_sensitive", "attribute"}},
      {"reject", [](const BuiltinCall& call) { return pick(call, false, false); }, {Builtin::any}},
      {"rejectattr", [](const BuiltinCall& call) { return pick(call, true, false); }, {Builtin::any}},
      {"reverse", filter_reverse},
      {"select", [](const BuiltinCall& call) { return pick(call, false, true); }, {Builtin::any}},
      {"selectattr", [](const BuiltinCall& call) { return pick(call, true, true); }, {Builtin::any}},
      {"sort", filter_sort, {"reverse", "case_sensitive", "attribute"}},
      {"sum", filter_sum, {"attribute", "start"}},
      {"unique", filter_unique, {"case_sensitive", "attribute"}},
  });
  return table;
}

}  // namespace reprise::jinja

// The methods of strings, lists, dicts and `loop`. None changes its owner, as in Jinja's immutable sandbox.

#include "actors/text/jinja/access.hpp"
#include "actors/text/jinja/builtins/builtins.hpp"
#include "actors/text/jinja/builtins/formatting.hpp"
#include "actors/text/jinja/operators.hpp"
#include "actors/text/jinja/strings.hpp"

namespace reprise::jinja {

namespace {

template <Casing casing>
Value method_case(const BuiltinCall& call) {
  return change_case(call.arena, call.subject.as_text(), casing);
}

template <Side side>
Value method_strip(const BuiltinCall& call) {
  return strip(call.arena, call.subject.as_text(), side, call.optional_text("chars"));
}

template <Side from>
Value method_split(const BuiltinCall& call) {
  return split(call.arena, call.subject.as_text(), call.optional_text("sep"), call.integer_or("maxsplit", -1),
               from);
}

Value method_splitlines(const BuiltinCall& call) {
  return split_lines(call.arena, call.subject.as_text(), call.flag("keepends"));
}

template <Side from>
Value method_partition(const BuiltinCall& call) {
  const Text& separator = call.at("sep").as_text();
  const auto parts = split(call.arena, call.subject.as_text(), separator, 1, from).items;
  std::array<Value, 3> triple{Text(), Text(), Text()};
  if (parts.size() == 2) {
    triple = {parts[0], call.subject.as_text().substr(parts[0].as_text().size(), separator.size()), parts[1]};
  } else {
    (from == Side::left ? triple.front() : triple.back()) = call.subject;
  }
  return call.arena.new_list(triple, List::Kind::tuple);
}

bool has_affix(const BuiltinCall& call, Side side, const Value& affix) {
  const std::string_view text = call.subject.as_text().bytes();
  const std::string_view part = affix.as_text().bytes();
  call.arena.spend_on_bytes(part.size());
  return side == Side::left ? text.starts_with(part) : text.ends_with(part);
}

template <Side side>
Value method_has_affix(const BuiltinCall& call) {
  const Value& affix = call.at("affix");
  const auto* choices = affix.get_if<List>();
  if (choices == nullptr || choices->kind != List::Kind::tuple) return has_affix(call, side, affix);
  return std::ranges::any_of(choices->items,
                             [&](const Value& choice) { return has_affix(call, side, choice); });
}

template <Side side>
Value method_remove_affix(const BuiltinCall& call) {
  if (!has_affix(call, side, call.at("affix"))) return call.subject;
  const Text& text = call.subject.as_text();
  const size_t size = call.at("affix").as_text().size();
  return side == Side::left ? text.substr(size) : text.substr(0, text.size() - size);
}

template <Side from>
Value method_find(const BuiltinCall& call) {
  const Text& whole = call.subject.as_text();
  const int64_t start = call.integer_or("start", 0);
  const Text searched = slice_of(call.arena, whole, {.start = start}).as_text();
  const size_t offset = find_text(call.arena, searched.bytes(), call.at("sub").as_text().bytes(), from);
  if (offset == std::string_view::npos) return int64_t{-1};
  const int64_t index = length_of(call.arena, whole.substr(0, whole.size() - searched.size() + offset));
  return index < start ? -1 : index;
}

Value method_index(const BuiltinCall& call) {
  if (const auto* list = call.subject.get_if<List>()) {
    for (int64_t index = 0; const Value& item : list->items) {
      if (equal(call.arena, item, call.at("sub"))) return index;
      ++index;
    }
  } else if (const size_t offset =
                 find_text(call.arena, call.subject.as_text().bytes(), call.at("sub").as_text().bytes());
             offset != std::string_view::npos) {
    return length_of(call.arena, call.subject.as_text().substr(0, offset));
  }
  throw Error::invalid("index did not find its argument");
}

Value method_count(const BuiltinCall& call) {
  const Value& wanted = call.at("sub");
  if (const auto* list = call.subject.get_if<List>()) {
    return int64_t{std::ranges::count_if(list->items,
                                         [&](const Value& item) { return equal(call.arena, item, wanted); })};
  }
  const Text& text = call.subject.as_text();
  if (wanted.as_text().empty()) return length_of(call.arena, text) + 1;
  return int64_t{std::ssize(split(call.arena, text, wanted.as_text(), -1, Side::left).items) - 1};
}

Value method_replace(const BuiltinCall& call) {
  return replace(call.arena, call.subject.as_text(), call.at("old").as_text(), call.at("new").as_text(),
                 call.integer_or("count", -1));
}

Value method_join(const BuiltinCall& call) {
  const Text& separator = call.subject.as_text();
  TextBuilder joined(call.arena);
  for (Text before; const Value& item : items_of(call.arena, call.at("iterable"))) {
    call.arena.spend(1);
    joined.append(std::exchange(before, separator));
    joined.append(item.as_text());
  }
  return joined.finish();
}

Value method_format(const BuiltinCall& call) {
  return format_braces(call.arena, call.subject.as_text(), call.arguments);
}

Value method_isspace(const BuiltinCall& call) {
  const Text& text = call.subject.as_text();
  return !text.empty() && strip(call.arena, text, Side::left, std::nullopt).empty();
}

Value method_get(const BuiltinCall& call) {
  if (const Value* found = call.subject.as_dict().find(call.arena, call.at("key"))) return *found;
  return call.find("default") != nullptr ? call.at("default") : None{};
}

template <Value Dict::Member::* part>
Value method_parts(const BuiltinCall& call) {
  List parts;
  for (const Dict::Member& member : call.subject.as_dict().members()) call.arena.append(parts, member.*part);
  return parts;
}

Value method_copy(const BuiltinCall& call) {
  if (!call.subject.is<List>() && call.subject.dict() == nullptr)
    throw call.subject.wrong_type("a list or a dict");
  return call.subject;
}

Value method_cycle(const BuiltinCall& call) {
  const auto* loop = call.subject.get_if<const Loop*>();
  if (loop == nullptr) throw call.subject.wrong_type("a loop");
  const auto choices = call.arguments.positional;
  if (choices.empty()) throw Error::invalid("cycle needs at least one argument");
  return choices[(*loop)->index % choices.size()];
}

}  // namespace

std::span<const Builtin> text_methods() {
  static constexpr auto table = std::to_array<Builtin>({
      {"capitalize", method_case<Casing::capitalized>},
      {"count", method_count, {"sub"}},
      {"endswith", method_has_affix<Side::right>, {"affix"}},
      {"find", method_find<Side::left>, {"sub", "start"}},
      {"format", method_format, {Builtin::any}},
      {"index", method_index, {"sub"}},
      {"isspace", method_isspace},
      {"join", method_join, {"iterable"}},
      {"lower", method_case<Casing::lower>},
      {"lstrip", method_strip<Side::left>, {"chars"}},
      {"partition", method_partition<Side::left>, {"sep"}},
      {"removeprefix", method_remove_affix<Side::left>, {"affix"}},
      {"removesuffix", method_remove_affix<Side::right>, {"affix"}},
      {"replace", method_replace, {"old", "new", "count"}},
      {"rfind", method_find<Side::right>, {"sub", "start"}},
      {"rpartition", method_partition<Side::right>, {"sep"}},
      {"rsplit", method_split<Side::right>, {"sep", "maxsplit"}},
      {"rstrip", method_strip<Side::right>, {"chars"}},
      {"split", method_split<Side::left>, {"sep", "maxsplit"}},
      {"splitlines", method_splitlines, {"keepends"}},
      {"startswith", method_has_affix<Side::left>, {"affix"}},
      {"strip", method_strip<Side::both>, {"chars"}},
      {"title", method_case<Casing::title_method>},
      {"upper", method_case<Casing::upper>},
  });
  return table;
}

std::span<const Builtin> container_methods() {
  static constexpr auto table = std::to_array<Builtin>({
      {"copy", method_copy},
      {"cycle", method_cycle, {Builtin::any}},
      {"get", method_get, {"key", "default"}},
      {"items",
       [](const BuiltinCall& call) -> Value { return pairs_of(call.arena, call.subject.as_dict()); }},
      {"keys", method_parts<&Dict::Member::key>},
      {"values", method_parts<&Dict::Member::value>},
  });
  return table;
}

}  // namespace reprise::jinja

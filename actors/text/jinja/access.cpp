#include "actors/text/jinja/access.hpp"

#include <array>

#include "actors/text/jinja/builtins/builtins.hpp"
#include "actors/text/jinja/strings.hpp"

namespace reprise::jinja {

namespace {

Value loop_attribute(const Loop& loop, std::string_view name) {
  const auto index = static_cast<int64_t>(loop.index);
  const int64_t length = std::ssize(loop.items);
  if (name == "first") return index == 0;
  if (name == "last") return index == length - 1;
  if (name == "index0") return index;
  if (name == "index") return index + 1;
  if (name == "length") return length;
  if (name == "revindex") return length - index;
  if (name == "revindex0") return length - index - 1;
  if (name == "previtem" && index > 0) return loop.items[loop.index - 1];
  if (name == "nextitem" && index < length - 1) return loop.items[loop.index + 1];
  if (name == "depth") return int64_t{1};
  if (name == "depth0") return int64_t{0};
  return Undefined{name};
}

/// The byte offset of the character at `index`, clamped to the text. It walks only as far as it must.
size_t offset_of_character(Arena& arena, std::string_view text, int64_t index) {
  std::string_view rest = text;
  const bool from_end = index < 0;
  for (; index > 0 && !rest.empty(); --index) rest.remove_prefix(first_character(rest).size);
  for (; index < 0 && !rest.empty(); ++index) rest.remove_suffix(last_character(rest).size);
  arena.spend_on_bytes((text.size() - rest.size()) * 4);
  return from_end ? rest.size() : text.size() - rest.size();
}

Value character_of(Arena& arena, const Text& text, int64_t index) {
  const size_t offset = offset_of_character(arena, text.bytes(), index);
  const bool is_before_start = index < 0 && offset == 0 && index < -length_of(arena, text);
  if (offset == text.size() || is_before_start) return Undefined{};
  return text.substr(offset, first_character(text.bytes().substr(offset)).size);
}

List slice_of_list(Arena& arena, List list, const Slice& slice) {
  const int64_t length = std::ssize(list.items);
  const int64_t step = std::clamp(slice.step.value_or(1), -length - 1, length + 1);
  if (step == 0) throw Error::invalid("the step of a slice cannot be zero");
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = length + lowest;
  const auto place = [&](std::optional<int64_t> index, int64_t otherwise) {
    return index ? std::clamp(*index < 0 ? *index + length : *index, lowest, highest) : otherwise;
  };
  const int64_t start = place(slice.start, step > 0 ? lowest : highest);
  const int64_t stop = place(slice.stop, step > 0 ? highest : lowest);
  if (step == 1) {
    list.items =
        list.items.subspan(static_cast<size_t>(start), static_cast<size_t>(std::max(stop, start) - start));
    return list;
  }
  List picked{.kind = list.kind};
  for (int64_t index = start; step > 0 ? index < stop : index > stop; index += step) {
    arena.append(picked, list.items[static_cast<size_t>(index)]);
  }
  return picked;
}

Text slice_of_text(Arena& arena, const Text& text, const Slice& slice) {
  if (slice.step.value_or(1) == 1) {
    const size_t start = offset_of_character(arena, text.bytes(), slice.start.value_or(0));
    const size_t stop = slice.stop ? offset_of_character(arena, text.bytes(), *slice.stop) : text.size();
    return text.substr(start, std::max(stop, start) - start);
  }
  TextBuilder picked(arena);
  for (const Value& character : slice_of_list(arena, split_characters(arena, text), slice).items) {
    picked.append(character.as_text());
  }
  return picked.finish();
}

bool is_dict_method(std::string_view name) {
  return name == "items" || name == "keys" || name == "values" || name == "get" || name == "copy";
}

}  // namespace

Value attribute_of(const Value& owner, std::string_view name) {
  const Value* found = nullptr;
  if (const Dict* dict = owner.dict()) {
    if (is_dict_method(name)) return Function{};
    found = dict->find(name);
  } else if (const auto* space = owner.get_if<Namespace>()) {
    found = space->attributes->find(name);
  } else if (const auto* loop = owner.get_if<const Loop*>()) {
    return loop_attribute(**loop, name);
  } else if (owner.is<Undefined>()) {
    throw owner.wrong_type("a value with attributes");
  } else if (owner.is<Text>() && find_builtin(text_methods(), name) != nullptr) {
    return Function{};
  }
  return found != nullptr ? *found : Undefined{name};
}

Value item_of(Arena& arena, const Value& owner, const Value& key) {
  if (const Dict* dict = owner.dict()) {
    if (const Value* found = dict->find(arena, key)) return *found;
  }
  if (const auto* name = key.get_if<Text>()) return attribute_of(owner, name->bytes());
  if (owner.is<Undefined>()) throw owner.wrong_type("a value with items");
  if (!key.is_integer()) return Undefined{};

  const int64_t index = key.as_integer();
  if (const auto* text = owner.get_if<Text>()) return character_of(arena, *text, index);
  if (const auto* list = owner.get_if<List>()) {
    const int64_t length = std::ssize(list->items);
    if (index >= -length && index < length)
      return list->items[static_cast<size_t>(index < 0 ? index + length : index)];
  }
  return Undefined{};
}

Value slice_of(Arena& arena, const Value& owner, const Slice& slice) {
  if (const auto* text = owner.get_if<Text>()) return slice_of_text(arena, *text, slice);
  if (const auto* list = owner.get_if<List>()) return {slice_of_list(arena, *list, slice), owner.origin()};
  throw owner.wrong_type("a list or a string to slice");
}

std::span<const Value> items_of(Arena& arena, const Value& iterable) {
  if (const auto* list = iterable.get_if<List>()) return list->items;
  if (const auto* text = iterable.get_if<Text>()) return split_characters(arena, *text).items;
  if (iterable.is<Undefined>()) return {};
  if (iterable.dict() == nullptr) throw iterable.wrong_type("a list, a dict or a string");
  List keys;
  for (const Dict::Member& member : iterable.dict()->members()) arena.append(keys, member.key);
  return keys.items;
}

List pairs_of(Arena& arena, const Dict& dict) {
  List pairs;
  for (const auto& [key, value] : dict.members()) {
    arena.append(pairs, arena.new_list(std::array{key, value}, List::Kind::tuple));
  }
  return pairs;
}

int64_t length_of(Arena& arena, const Value& value) {
  if (const auto* text = value.get_if<Text>()) {
    arena.spend_on_bytes(text->size());
    return static_cast<int64_t>(count_characters(text->bytes()));
  }
  if (const Dict* dict = value.dict()) return std::ssize(dict->members());
  return std::ssize(items_of(arena, value));
}

}  // namespace reprise::jinja

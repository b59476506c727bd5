#pragma once

#include <optional>

#include "actors/text/jinja/arena.hpp"

/// Attribute, item and slice access. Strings are indexed by code point.
namespace reprise::jinja {

/// `owner.name`: a method of that name, else the item, else undefined.
Value attribute_of(const Value& owner, std::string_view name);
/// `owner[key]`: the item, else a method of that name, else undefined.
Value item_of(Arena& arena, const Value& owner, const Value& key);

struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  std::optional<int64_t> step;
};

Value slice_of(Arena& arena, const Value& owner, const Slice& slice);

/// What a loop over `iterable` visits. For a list this takes constant time.
std::span<const Value> items_of(Arena& arena, const Value& iterable);
/// The members of a dict, as tuples of key and value.
List pairs_of(Arena& arena, const Dict& dict);
int64_t length_of(Arena& arena, const Value& value);

}  // namespace reprise::jinja

#include "actors/text/jinja/value.hpp"

#include <fmt/format.h>

#include <array>

#include "actors/text/jinja/arena.hpp"
#include "actors/text/jinja/operators.hpp"

namespace reprise::jinja {

bool Value::is_true() const {
  if (const auto* flag = get_if<bool>()) return *flag;
  if (const auto* text = get_if<Text>()) return !text->empty();
  if (const auto* list = get_if<List>()) return !list->items.empty() || list->kind == List::Kind::generator;
  if (dict() != nullptr) return !dict()->members().empty();
  if (is_number()) return as_number() != 0;
  return !is<Undefined>() && !is<None>();
}

int64_t Value::as_integer() const {
  if (const auto* integer = get_if<int64_t>()) return *integer;
  if (const auto* flag = get_if<bool>()) return *flag ? 1 : 0;
  throw wrong_type("an integer");
}

double Value::as_number() const {
  if (const auto* real = get_if<Real>()) return real->number;
  if (is_integer()) return static_cast<double>(as_integer());
  throw wrong_type("a number");
}

const Text& Value::as_text() const {
  if (const auto* text = get_if<Text>()) return *text;
  throw wrong_type("a string");
}

const Dict& Value::as_dict() const {
  if (dict() == nullptr) throw wrong_type("a dict");
  return *dict();
}

std::string_view Value::type_name() const {
  constexpr std::array names{"an undefined value", "none",   "a boolean", "an integer",  "a float",
                             "a string",           "a list", "a dict",    "a namespace", "a loop",
                             "a function"};
  static_assert(names.size() == std::variant_size_v<Content>);
  return names.at(content_.index());
}

Error Value::wrong_type(std::string_view wanted) const {
  if (const auto* undefined = get_if<Undefined>(); undefined != nullptr && !undefined->name.empty()) {
    return Error::invalid(fmt::format("{} is undefined", in_quotes(undefined->name)));
  }
  return Error::invalid(fmt::format("expected {}, not {}", wanted, type_name()));
}

const Value* Dict::find(std::string_view key) const {
  if (index_) {
    const auto entry = index_->find(key);
    return entry == index_->end() ? nullptr : &members_[entry->second].value;
  }
  for (const Member& member : members_) {
    if (const auto* name = member.key.get_if<Text>(); name != nullptr && name->bytes() == key)
      return &member.value;
  }
  return nullptr;
}

const Value* Dict::find(Arena& arena, const Value& key) const {
  if (const auto* name = key.get_if<Text>()) {
    arena.spend_on_bytes(name->size());
    return find(name->bytes());
  }
  for (const Member& member : members_) {
    if (equal(arena, member.key, key)) return &member.value;
  }
  return nullptr;
}

void Dict::set(Arena& arena, const Value& key, const Value& value) {
  if (const Value* present = find(arena, key)) {
    *const_cast<Value*>(present) = value;
    return;
  }
  arena.allocate(sizeof(Member));
  members_.push_back({key, value});

  constexpr size_t max_to_scan = 16;
  if (members_.size() <= max_to_scan) return;
  const size_t first_new = index_ ? members_.size() - 1 : 0;
  if (!index_) index_ = std::make_unique<decltype(index_)::element_type>();
  for (size_t position = first_new; position < members_.size(); ++position) {
    if (const auto* name = members_[position].key.get_if<Text>()) index_->emplace(name->bytes(), position);
  }
}

}  // namespace reprise::jinja

#include "actors/text/jinja/arena.hpp"

#include <fmt/format.h>

#include "schema/limits.hpp"

namespace reprise::jinja {

void Arena::out_of_steps() const {
  throw Error::invalid(fmt::format("rendering takes more than {} steps", steps_));
}

void Arena::out_of_memory() {
  throw Error::invalid(fmt::format("rendering takes more than {} MiB", limits::template_memory_bytes >> 20U));
}

void Arena::too_deep() {
  throw Error::invalid(fmt::format("rendering nests deeper than {} levels", limits::template_render_depth));
}

List Arena::new_list(std::span<const Value> items, List::Kind kind) {
  List list{.kind = kind};
  for (const Value& item : items) append(list, item);
  return list;
}

void Arena::append(List& list, const Value& item) {
  spend(1);
  const size_t size = list.items.size();
  std::vector<Value>* storage = list.storage;
  const bool grows_in_place = storage != nullptr && storage->size() < storage->capacity() &&
                              list.items.data() + size == storage->data() + storage->size();
  if (!grows_in_place) {
    const size_t capacity = 2 * size + 2;
    allocate(capacity * sizeof(Value));
    storage = &add(lists_, {});
    storage->reserve(capacity);
    storage->assign(list.items.begin(), list.items.end());
  }
  storage->push_back(item);
  list.storage = storage;
  list.items = std::span(*storage).last(size + 1);
}

Value Arena::from_request(const JsonDocument& document) {
  return from_request(documents_.emplace_back(document).root());
}

Value Arena::from_request(const Json& json) {
  constexpr TextOrigin origin = TextOrigin::request;
  switch (json.type()) {
    case Json::Type::null:
      return {None{}, origin};
    case Json::Type::boolean:
      return {json.as_bool(), origin};
    case Json::Type::integer:
      return {json.as_int(), origin};
    case Json::Type::real: {
      Real real{json.as_number()};
      const std::string spelling = json.dump();
      if (spelling.find_first_of(".eE") == std::string::npos)
        real.digits = copy_text(*this, spelling, origin).bytes();
      return {real, origin};
    }
    case Json::Type::string:
      return Text(json.as_string(), origin);
    case Json::Type::array: {
      List list;
      for (const Json& item : json.items()) append(list, from_request(item));
      return {list, origin};
    }
    case Json::Type::object: {
      const auto members = json.members();
      Dict& dict = new_dict();
      dict.reserve(members.size());
      for (const auto& [key, member] : members) dict.set(*this, Text(key, origin), from_request(member));
      return {&dict, origin};
    }
  }
  std::unreachable();
}

}  // namespace reprise::jinja

#include "gpu/model/config/gguf_translation.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace reprise {

std::optional<GgufValue> GgufTranslation::find(std::string_view key) {
  const auto value = parts_.first().find(prefix_ + std::string(key));
  if (value) read_keys_.insert(value->key());
  return value;
}

GgufValue GgufTranslation::at(std::string_view key) {
  const GgufValue value = parts_.first().at(prefix_ + std::string(key));
  read_keys_.insert(value.key());
  return value;
}

std::vector<GgufValue> GgufTranslation::for_each_layer(std::string_view key, uint32_t layers) {
  const GgufValue value = at(key);
  std::vector<GgufValue> items =
      value.is(GgufValue::Type::array) ? value.items() : std::vector(layers, value);
  if (items.size() < layers)
    throw value.invalid(fmt::format("has {} items, but there are {} layers", items.size(), layers));
  // Any others are for the layers that predict further tokens.
  items.erase(items.begin() + layers, items.end());
  return items;
}

JsonWriter& GgufTranslation::field(std::string_view name, const GgufValue& origin) {
  origins_.emplace(name, origin.key());
  return json_.key(name);
}

uint32_t GgufTranslation::copy_count(std::string_view name, std::string_view key) {
  const GgufValue value = at(key);
  field(name, value).value(value.as_uint32(1));
  return value.as_uint32();
}

uint32_t GgufTranslation::copy_count(std::string_view name, std::string_view key, uint32_t fallback) {
  if (find(key)) return copy_count(name, key);
  json_.field(name, fallback);
  return fallback;
}

void GgufTranslation::copy_number(std::string_view name, std::string_view key) {
  if (const auto value = find(key)) field(name, *value).value(value->as_number());
}

void GgufTranslation::require(std::string_view key, double supported) {
  if (const auto value = find(key); value && value->as_number() != supported)
    throw value->invalid(
        fmt::format("is {}, which is not supported (only {})", value->as_number(), supported));
}

void GgufTranslation::refuse_unread_keys() const {
  for (const auto& [key, value] : parts_.first().metadata()) {
    // These say that the weights are stored rotated.
    const bool is_relevant = key.starts_with(prefix_) || key.starts_with("prism.hadamard.");
    if (is_relevant && !read_keys_.contains(key) && !value.is_zero())
      throw parts_.first().invalid(fmt::format("key {} is not supported", in_quotes(key)));
  }
}

Error GgufTranslation::in_gguf_terms(const Error& error) const {
  constexpr std::string_view top_level = "the top level";
  std::string_view rest = error.what();
  std::string message;
  if (rest.starts_with(top_level)) {
    rest.remove_prefix(top_level.size());
    message = "the model";
  }
  while (!rest.empty()) {
    const std::string_view word = rest.substr(0, std::max<size_t>(rest.find_first_of(" ,"), 1));
    // Of a path such as `rope_parameters.factor`, the last name tells the key.
    const auto origin = origins_.find(word.substr(word.rfind('.') + 1));
    message += origin == origins_.end() ? word : origin->second;
    rest.remove_prefix(word.size());
  }
  return parts_.first().invalid(message);
}

}  // namespace reprise

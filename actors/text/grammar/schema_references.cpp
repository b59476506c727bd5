#include "actors/text/grammar/schema_references.hpp"

#include <fmt/format.h>

#include <charconv>
#include <ranges>

#include "actors/text/grammar/json_pointer.hpp"

namespace reprise::grammar {
namespace {

/// A relative reference is compared with an id by the last segments of their paths.
std::string_view last_segment(std::string_view uri) {
  if (uri.ends_with('#')) uri.remove_suffix(1);
  return uri.starts_with('#') ? uri : uri.substr(uri.rfind('/') + 1);
}

}  // namespace

void SchemaBudget::spend(size_t steps, size_t text_bytes) {
  spent_ += steps + text_bytes / 16;
  if (spent_ <= steps_) return;
  throw Error::invalid(
      fmt::format("the schemas are too complex to enforce: they take more than {} steps", steps_));
}

Json SchemaReferences::resolve(const Json& reference) {
  const std::string_view uri = reference.as_string();
  const std::string_view document = uri.substr(0, uri.find('#'));
  const std::string_view fragment = uri.substr(document.size());
  std::optional<Json> target = document.empty() ? root_ : named(document);
  if (!target) throw reference.invalid("must point into its own schema, as \"#/$defs/name\" does");
  if (fragment.starts_with("#/")) {
    for (const auto step : std::views::split(fragment.substr(2), '/')) {
      if (target)
        target =
            child(*target, {uri.begin(), step.begin()}, key_of_step(percent_decoded(std::string_view(step))));
    }
  } else if (fragment.size() > 1) {
    target = named(fragment);
  }
  if (!target) throw reference.invalid("points to nothing: " + in_quotes(uri));
  return *target;
}

std::optional<Json> SchemaReferences::named(std::string_view name) {
  if (!names_) {
    names_.emplace();
    find_names(root_);
  }
  for (const std::string_view key : {name, last_segment(name)}) {
    if (const auto found = names_->find(key); found != names_->end()) return found->second;
  }
  return std::nullopt;
}

void SchemaReferences::find_names(const Json& value) {
  budget_.spend(1);
  if (value.is(Json::Type::array)) {
    for (const Json& item : value.items()) find_names(item);
  }
  if (!value.is(Json::Type::object)) return;
  for (const auto& [keyword, member] : value.members()) {
    if (!member.is(Json::Type::string)) {
      find_names(member);
    } else if (keyword == "$id" || keyword == "id") {
      names_->emplace(member.as_string(), value);
      names_->emplace(last_segment(member.as_string()), value);
    } else if (keyword == "$anchor" || keyword == "$dynamicAnchor") {
      names_->emplace(fmt::format("#{}", member.as_string()), value);
    }
  }
}

std::optional<Json> SchemaReferences::child(const Json& parent, std::string_view path,
                                            const std::string& name) {
  if (parent.is(Json::Type::array)) {
    const std::vector<Json> items = parent.items();
    budget_.spend(items.size());
    size_t index = items.size();
    std::from_chars(name.data(), name.data() + name.size(), index);
    return index < items.size() ? std::optional(items[index]) : std::nullopt;
  }
  if (!parent.is(Json::Type::object)) return std::nullopt;
  budget_.spend(0, path.size());
  const auto [index, is_new] = members_.try_emplace(std::string(path));
  if (is_new) {
    for (const auto& [key, member] : parent.members()) {
      budget_.spend(1, key.size());
      index->second.emplace(key, member);
    }
  }
  const auto found = index->second.find(name);
  return found == index->second.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace reprise::grammar

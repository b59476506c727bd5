#include "actors/text/grammar/validation/references.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <ranges>

#include "actors/text/grammar/json_pointer.hpp"

namespace reprise::validation {
namespace {

/// A URI without its fragment, and the fragment.
std::pair<std::string_view, std::string> split_fragment(std::string_view uri) {
  const size_t mark = uri.find('#');
  return {uri.substr(0, mark),
          mark == std::string_view::npos ? "" : grammar::percent_decoded(uri.substr(mark + 1))};
}

const JsonNode* follow_pointer(const JsonNode* node, std::string_view pointer) {
  for (const auto step : std::views::split(pointer, '/') | std::views::drop(1)) {
    if (node->is(Json::Type::array)) {
      size_t index = node->children.size();
      std::from_chars(step.begin(), step.end(), index);
      node = index < node->children.size() ? &node->children[index] : nullptr;
    } else {
      node = node->member(grammar::key_of_step(std::string_view(step)));
    }
    if (node == nullptr) break;
  }
  return node;
}

std::optional<std::string_view> string_keyword(const JsonNode& schema, std::string_view name) {
  const JsonNode* value = schema.member(name);
  return value != nullptr && value->is(Json::Type::string) ? std::optional(value->text) : std::nullopt;
}

bool is_among(std::string_view key, std::initializer_list<std::string_view> keys) {
  return std::ranges::contains(keys, key);
}

}  // namespace

const JsonNode& References::target(const JsonNode& reference) {
  if (named_.empty()) {
    bases_[&root_] = named_.emplace("", &root_).first->first;
    index(root_, "");
  }
  const JsonNode*& target = targets_[&reference];
  if (target == nullptr) target = look_up(reference);
  if (target == nullptr)
    throw reference.invalid("refers to nothing within the schema: " + in_quotes(reference.text));
  return *target;
}

const JsonNode* References::look_up(const JsonNode& reference) {
  const auto [uri, fragment] = split_fragment(reference.as_string());
  if (const auto anchors = dynamic_anchors_.find(fragment);
      reference.key != "$ref" && anchors != dynamic_anchors_.end() && anchors->second > 1)
    throw reference.invalid("has several dynamic anchors to choose from, which is not supported");

  // The standard looks only in the nearest resource. Generators that give every subschema an id mean the
  // root.
  for (const JsonNode* scope = &reference; scope != nullptr; scope = scope->parent) {
    const auto base = bases_.find(scope);
    if (base == bases_.end()) continue;
    budget_.spend(reference.shallow_steps);
    const bool is_pointer = fragment.empty() || fragment.starts_with('/');
    const auto named = named_.find(resolve(base->second, uri) + (is_pointer ? "" : "#" + fragment));
    if (named == named_.end()) continue;
    if (const JsonNode* found = is_pointer ? follow_pointer(named->second, fragment) : named->second)
      return found;
  }
  return nullptr;
}

void References::index(const JsonNode& node, std::string_view base) {
  base = index_names(node, base);
  for (const JsonNode& child : node.children) {
    if (is_among(child.key, {"$defs", "definitions", "properties", "patternProperties"})) {
      for (const JsonNode& schema : child.children) index(schema, base);
    } else if (!is_among(child.key, {"const", "default", "enum", "examples"})) {
      index(child, base);
    }
  }
}

std::string_view References::index_names(const JsonNode& schema, std::string_view base) {
  const auto add_anchor = [&](std::string_view name) {
    named_.emplace(fmt::format("{}#{}", resolve(base, ""), name), &schema);
  };
  if (const auto id = string_keyword(schema, "$id").or_else([&] { return string_keyword(schema, "id"); })) {
    const auto [uri, anchor] = split_fragment(*id);
    if (!uri.empty()) base = bases_[&schema] = named_.emplace(resolve(base, uri), &schema).first->first;
    if (!anchor.empty()) add_anchor(anchor);
  }
  if (const auto anchor = string_keyword(schema, "$anchor")) add_anchor(*anchor);
  if (const auto anchor = string_keyword(schema, "$dynamicAnchor")) {
    add_anchor(*anchor);
    ++dynamic_anchors_[std::string(*anchor)];
  }
  if (const JsonNode* anchor = schema.member("$recursiveAnchor"); anchor != nullptr && anchor->is_true)
    ++dynamic_anchors_[""];
  return base;
}

/// As in RFC 3986, for URIs with no fragment.
std::string References::resolve(std::string_view base, std::string_view uri) {
  budget_.spend(base.size() + uri.size());
  if (uri.empty()) return std::string(base);
  if (uri.substr(0, uri.find('/')).contains(':')) return std::string(uri);
  if (uri.starts_with("//")) return fmt::format("{}{}", base.substr(0, base.find("//")), uri);
  const size_t authority = base.find("//");
  const size_t path_start =
      authority == std::string_view::npos ? 0 : std::min(base.find('/', authority + 2), base.size());
  std::filesystem::path path = base.substr(path_start);
  if (path.empty() && path_start > 0) path = "/";
  return std::string(base.substr(0, path_start)) + path.replace_filename(uri).lexically_normal().string();
}

}  // namespace reprise::validation

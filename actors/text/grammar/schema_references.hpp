#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "schema/limits.hpp"
#include "schema/util/json.hpp"

namespace reprise::grammar {

/// A limit on the work of reading and compiling one call's schemas.
class SchemaBudget {
 public:
  explicit SchemaBudget(size_t steps = limits::schema_steps) : steps_(steps) {}

  /// Throws an `Error` once it is spent.
  void spend(size_t steps, size_t text_bytes = 0);

 private:
  size_t steps_;
  size_t spent_ = 0;
};

/// Resolves the `$ref`s of one schema: JSON pointers, anchors, and the ids of schemas inside it.
class SchemaReferences {
 public:
  SchemaReferences(const Json& root, SchemaBudget& budget) : root_(root), budget_(budget) {}

  /// Throws an `Error` if the target is not in the schema.
  Json resolve(const Json& reference);

 private:
  std::optional<Json> named(std::string_view name);
  void find_names(const Json& value);
  std::optional<Json> child(const Json& parent, std::string_view path, const std::string& name);

  Json root_;
  SchemaBudget& budget_;
  /// The members of each object that a pointer has passed, by the reference to it.
  std::map<std::string, std::map<std::string_view, Json>> members_;
  /// The schemas that have an id, or an anchor, which is kept after a `#`. Found at the first need.
  std::optional<std::map<std::string, Json, std::less<>>> names_;
};

}  // namespace reprise::grammar

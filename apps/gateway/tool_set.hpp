#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "schema/call.hpp"
#include "schema/json.hpp"

namespace reprise {

/// A tool as its client knows it. The model knows only functions, with one plain name each.
struct ToolAlias {
  std::string name_space;
  std::string name;
  /// It takes free text, which the model gives as the one argument of a function.
  bool is_custom = false;
};

/// By the names that the model knows.
using ToolAliases = std::map<std::string, ToolAlias, std::less<>>;

/// A request's tools, in the one form that `Chat::tools` has for every API. Whatever else a client attaches
/// to a tool, such as a cache breakpoint, stays out of the prompt.
class ToolSet {
 public:
  /// `tool` has a name and perhaps a description, and under `schema_key` the schema of its arguments.
  void add_function(const Json& tool, std::string_view schema_key, std::string_view name_space = {});
  void add_custom(const Json& tool, std::string_view name_space = {});

  /// What the model calls a tool, which may be one that is no longer offered.
  std::string plain_name(std::string_view name_space, std::string_view name) const;
  /// Throws an `Error` unless `name` is that of a tool here.
  ToolChoice force(const Json& name, std::string_view name_space = {}) const;

  const ToolAliases& aliases() const { return aliases_; }
  std::string json() const { return functions_.empty() ? "" : "[" + functions_ + "]"; }

 private:
  void add(const Json& tool, ToolAlias alias, std::optional<std::string_view> description,
           std::string_view schema);

  std::string functions_;
  /// With the repeats.
  size_t listed_ = 0;
  ToolAliases aliases_;
  /// By namespace and name.
  std::map<std::pair<std::string, std::string>, std::string> plain_names_;
};

/// The arguments that stand for a custom tool's input, and the way back.
std::string wrap_custom_input(std::string_view input);
std::string unwrap_custom_input(const std::string& arguments);

}  // namespace reprise

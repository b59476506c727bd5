#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "apps/gateway/api/client_tools.hpp"
#include "schema/call.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// A tool as its client knows it. The model knows only functions, with one plain name each.
struct ToolAlias {
  std::string name_space;
  std::string name;
  /// It takes free text, which the model gives as the one argument of a function.
  bool is_custom = false;
  /// Set if Responses has items of their own for its calls.
  const ClientTool* built_in = nullptr;
};

/// By the names that the model knows.
using ToolAliases = std::map<std::string, ToolAlias, std::less<>>;

/// A request's tools, in the one form that `Chat::tools` has for every API. Whatever else a client attaches
/// to a tool, such as a cache breakpoint, stays out of the prompt.
class ToolSet {
 public:
  /// That of the tools that Responses defines.
  static constexpr std::string_view built_in_name_space = "built_in";

  /// `tool` has a name and perhaps a description, and under `schema_key` the schema of its arguments.
  void add_function(const Json& tool, std::string_view schema_key, std::string_view name_space = {});
  void add_custom(const Json& tool, std::string_view name_space = {});
  /// On Responses, `tool` may have a description and parameters of its own. On Messages it has a name.
  void add_client_tool(const Json& tool, const ClientTool& definition);

  /// From now on only those are offered for which `stays` says so, or that are offered again.
  void retain(const std::function<bool(const ToolAlias&)>& stays);
  void set_offered(std::string_view name_space, std::string_view name, bool is_offered);
  void set_name_space_offered(std::string_view name_space, bool is_offered);

  /// What the model calls a tool, which may be one that is no longer offered.
  std::string plain_name(std::string_view name_space, std::string_view name) const;
  /// Throws an `Error` unless `name` is that of a tool that is offered.
  ToolChoice force(const Json& name, std::string_view name_space = {}) const;

  const ToolAliases& aliases() const { return aliases_; }
  std::string json() const;

 private:
  struct Function {
    std::string json;
    bool is_offered = true;
  };

  void add(const Json& tool, ToolAlias alias, std::optional<std::string_view> description,
           std::string_view schema);
  void spend(size_t steps);

  std::vector<Function> functions_;
  /// The tools listed, with the repeats, and those looked at by `retain`.
  size_t steps_ = 0;
  ToolAliases aliases_;
  /// By namespace and name: the plain name, and the place in `functions_`.
  std::map<std::pair<std::string, std::string>, std::pair<std::string, size_t>> entries_;
};

/// The arguments that stand for a custom tool's input, and the way back.
std::string wrap_custom_input(std::string_view input);
std::string unwrap_custom_input(const std::string& arguments);

}  // namespace reprise

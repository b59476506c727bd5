#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "apps/gateway/api/client_tools.hpp"
#include "apps/gateway/api/custom_input.hpp"
#include "schema/call.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// A tool as its client knows it. The model knows only functions, with one plain name each.
struct ToolAlias {
  std::string name_space;
  std::string name;
  /// It takes free text, which the model gives as the one argument of a function.
  bool is_custom = false;
  /// Set if the Responses API has a special item type for its calls.
  const ClientTool* built_in = nullptr;
};

/// Keyed by the name that the model sees.
using ToolAliases = std::map<std::string, ToolAlias, std::less<>>;

bool is_custom_tool(const ToolAliases& tools, std::string_view plain_name);

/// A request's tools, in the one form that `Chat::tools` has for every API. Whatever else a client attaches
/// to a tool, such as a cache breakpoint, stays out of the prompt.
class ToolSet {
 public:
  /// The namespace of the tools that the Responses API defines.
  static constexpr std::string_view built_in_name_space = "built_in";

  /// `tool` has a name and perhaps a description, and under `schema_key` the schema of its arguments.
  void add_function(const Json& tool, std::string_view schema_key, std::string_view name_space = {});
  void add_custom(const Json& tool, std::string_view name_space = {});
  /// On Responses, `tool` may have a description and parameters of its own. On Messages it has a name.
  void add_client_tool(const Json& tool, const ClientTool& definition);

  /// Stops offering the tools for which `should_keep` is false. They can be offered again later.
  void retain(const std::function<bool(const ToolAlias&)>& should_keep);
  void set_offered(std::string_view name_space, std::string_view name, bool is_offered);
  void set_name_space_offered(std::string_view name_space, bool is_offered);

  /// The model's name for a tool, which may no longer be offered.
  std::string plain_name(std::string_view name_space, std::string_view name) const;
  /// Throws an `Error` unless `name` is that of a tool that is offered.
  ToolChoice force(const Json& name, std::string_view name_space = {}) const;

  const ToolAliases& aliases() const { return aliases_; }
  std::string json() const;
  /// Of the custom tools on offer.
  std::vector<ToolGrammar> grammars() const;

 private:
  struct Function {
    std::string json;
    bool is_offered = true;
    std::optional<ToolGrammar> grammar;
  };

  void add(const Json& tool, ToolAlias alias, std::optional<std::string_view> description,
           std::string_view schema, std::optional<TextGrammar> input = {});
  void count_steps(size_t steps);

  std::vector<Function> functions_;
  /// The work done so far, which is limited: the tools listed, with repeats, and those that `retain` scanned.
  size_t steps_ = 0;
  ToolAliases aliases_;
  /// By namespace and name: the plain name, and the place in `functions_`.
  std::map<std::pair<std::string, std::string>, std::pair<std::string, size_t>> entries_;
};

}  // namespace reprise
